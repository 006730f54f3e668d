"""The test tools that have an adapter. pytest has none, since the probe steers it from within."""

from fixvote.runners import cargo, django, go, gradle, jest, maven, mocha, node, unittest, vitest
from fixvote.runners.runner import Runner

RUNNERS: tuple[Runner, ...] = (
    cargo.Cargo(),
    django.Django(),
    go.Go(),
    gradle.Gradle(),
    jest.Jest(),
    maven.Maven(),
    mocha.Mocha(),
    node.Node(),
    unittest.Unittest(),
    vitest.Vitest(),
)
