"""One reader for each family of scan files. `evobj.data.read` chooses among them and reports their errors."""
