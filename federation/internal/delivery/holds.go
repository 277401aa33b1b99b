package delivery

func (l *directLane) Holds(Source) (holds, known bool) {
	return false, true
}

func (l *workLane) Holds(Source) (holds, known bool) {
	return false, true
}
