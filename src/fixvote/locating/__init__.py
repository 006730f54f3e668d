"""From a failure to ranked suspects."""
