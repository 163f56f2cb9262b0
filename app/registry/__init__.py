"""Model versions on disk, and the cache of loaded ones."""
