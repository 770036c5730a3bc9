"""What operators look at and do. The command line, the API and the dashboard all call these."""
