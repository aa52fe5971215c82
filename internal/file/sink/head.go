package sink

import (
	"bufio"
	"fmt"
	"io"

	"github.com/tensorio/tensorio/internal/file/source"
)

// DeferHead is codec.Sink.DeferHead.
func (s *Sink) DeferHead(size int, rest func() ([]byte, error)) error {
	if s.Folder() != "" {
		return s.fillIn(s.file, s.offset, size, rest)
	}
	waiting, err := source.NewTemporary("")
	if err != nil {
		return err
	}
	defer waiting.Close()
	stream, start := s.buffered, s.offset
	s.buffered = bufio.NewWriterSize(guarded{waiting, s.scope}, bufferSize)
	err = s.fillIn(waiting, 0, size, rest)
	s.buffered = stream
	if err == nil {
		_, err = io.Copy(stream, io.NewSectionReader(waiting, 0, s.offset-start))
	}
	return err
}

// fillIn writes zeros and the rest to s, which leads to file, and then the head over the zeros.
func (s *Sink) fillIn(file io.WriterAt, at int64, size int, rest func() ([]byte, error)) error {
	_, _ = s.Write(make([]byte, size)) // Flush returns the error
	head, err := rest()
	if err != nil {
		return err
	}
	if len(head) != size {
		return fmt.Errorf("the format left room for a head of %d bytes, but gave %d", size, len(head))
	}
	if err := s.buffered.Flush(); err != nil {
		return err
	}
	_, err = file.WriteAt(head, at)
	return err
}
