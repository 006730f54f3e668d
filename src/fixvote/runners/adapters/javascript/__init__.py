"""The test tools of JavaScript and TypeScript."""
