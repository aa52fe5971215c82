package codec

// DeferHead is for a format whose first size bytes depend on all the rest. It
// leaves room for them, has rest write the rest to s, and fills in what that
// returns. For a stream, the rest waits in a temporary file in os.TempDir.
func (s *Sink) DeferHead(size int, rest func() (head []byte, err error)) error {
	return s.inner().DeferHead(size, rest)
}
