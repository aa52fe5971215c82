// Package parallel spreads numbered jobs over goroutines.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Do runs job(0) to job(n-1) on at most workers goroutines, the caller's
// among them, and waits for them. After a failure no new job starts. The error
// is that of the first job, by number, that failed. A job's panic is raised again
// on the caller's goroutine, where it can be recovered.
func Do(workers, n int, job func(i int) error) error {
	workers = min(workers, n)
	if workers <= 1 {
		for i := range n {
			if err := job(i); err != nil {
				return err
			}
		}
		return nil
	}
	var (
		next        atomic.Int64
		running     sync.WaitGroup
		mu          sync.Mutex
		firstFailed = int64(n)
		firstErr    error
		panicked    atomic.Pointer[any]
	)
	work := func() {
		defer func() {
			if v := recover(); v != nil {
				next.Store(int64(n))
				panicked.CompareAndSwap(nil, &v)
			}
		}()
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			if err := job(int(i)); err != nil {
				next.Store(int64(n))
				mu.Lock()
				if i < firstFailed {
					firstFailed, firstErr = i, err
				}
				mu.Unlock()
			}
		}
	}
	for range workers - 1 {
		running.Go(work)
	}
	work()
	running.Wait()
	if v := panicked.Load(); v != nil {
		panic(*v)
	}
	return firstErr
}
