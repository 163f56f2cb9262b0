"""What a table's rows and columns mean, learnt in training and replayed at scoring."""
