"""Files to arrays, arrays to tasks, and augmentation."""
