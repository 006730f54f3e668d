"""Where new code comes from: a folder for each proposer, the one prompt, and the one reader of replies."""
