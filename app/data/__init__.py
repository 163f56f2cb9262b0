"""Tables too large to post: files under the data folder, in this process or on a cluster."""
