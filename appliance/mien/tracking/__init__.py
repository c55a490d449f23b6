"""Face detection, landmarks, pose and id association."""
