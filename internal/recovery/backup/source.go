package backup

import (
	"context"
	"io"
	"time"
)

// A source is a kind of backup. Its errors are worded for people and hold no secret.
type source interface {
	// open chooses the newest snapshot.
	open(ctx context.Context) (snapshot, error)
	// list reads the snapshot's copy of the live folder. It may leave out what skip names.
	list(ctx context.Context, live *node, skip func(rel string) bool) (listing, error)
	// read restores files, and hands each one to r.
	read(ctx context.Context, files []*file, r receiver) error
	// pace measures, in weight a second, how fast a whole restore goes where
	// read was slower than that would be. Otherwise it returns 0.
	pace(ctx context.Context) float64
	// replaced reports whether the snapshot was rotated away or rewritten since open.
	replaced() bool
}

// A receiver takes restored files. It is safe for concurrent use.
type receiver interface {
	// receive takes a file's content, or the reason why there is none.
	receive(f *file, content io.Reader, err error)
	// damaged reports whether the backup has already failed.
	damaged() bool
}

// snapshot is one state of a backup.
type snapshot struct {
	name string
	time time.Time
	// began is the earliest moment at which the copying may have started.
	began time.Time
	// datedBy says where time comes from.
	datedBy string
	// overhead is what a restore costs before its first byte.
	overhead time.Duration
	// path is where its data lies on this machine; remote is the server that holds it instead.
	path, remote string
}
