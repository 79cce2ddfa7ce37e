"""Many runs from one TOML file, on this machine's cores or on a Dask cluster."""
