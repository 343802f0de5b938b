"""What the doors into MMRotate and MMDetection share. Nothing here loads torch."""
