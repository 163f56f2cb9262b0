"""Work in other processes: the queue of trainings, with progress and cancel, and large batches."""
