"""Arrays in, arrays out: each subject's likelihood with its random effects integrated out."""
