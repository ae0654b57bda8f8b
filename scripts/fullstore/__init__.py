"""Times the dashboard's requests on a store that holds a million turns."""
