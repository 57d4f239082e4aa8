package tuning

// setTimerSlack does nothing, since macOS has no such setting.
func setTimerSlack() {}
