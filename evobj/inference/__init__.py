"""Running stored models on scans."""
