"""What is read off a mask, whatever the method: objects, shares of the subject, and pass or fail."""
