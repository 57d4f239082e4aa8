package retry

// Wake ends the pause of a loop that waits on a channel with room for one value. It never blocks.
func Wake(loop chan<- struct{}) {
	select {
	case loop <- struct{}{}:
	default:
	}
}
