"""Sources: folders, SFTP servers, S3 buckets and URLs from which files are imported unattended."""
