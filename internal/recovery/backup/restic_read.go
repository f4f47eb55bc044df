package backup

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/text"
)

const (
	// batchBytes bounds the temporary space that a restore takes.
	batchBytes = 1 << 30
	// batchArgs keeps a command line inside every system's limit.
	batchArgs = 256 << 10
	// longestPath is the most that restic can create beneath a temporary folder, on any system.
	longestPath    = 900
	rateSampleTime = 3 * time.Second
)

// read streams the whole folder when most of it is wanted. Otherwise it
// restores batches into a temporary folder, since only a restore takes a list.
func (s *restic) read(ctx context.Context, files []*file, r receiver) error {
	var wanted int64
	for _, f := range files {
		wanted += restoreCost(f.saved.size)
	}
	if 2*wanted >= s.cost {
		// A stream ends at the first damage. Restores then say which files it hit.
		files = s.stream(ctx, files, r)
	}
	for len(files) > 0 && ctx.Err() == nil {
		n := s.batchSize(files)
		s.restoredByName = true
		if n == 0 {
			n = 1
			s.streamOne(ctx, files[0], r)
		} else if err := s.restore(ctx, files[:n], r); err != nil {
			return err
		}
		if r.damaged() {
			break
		}
		files = files[n:]
	}
	return ctx.Err()
}

// batchSize says how many of files one restore takes: none if the first is too large for it.
func (s *restic) batchSize(files []*file) int {
	var size int64
	var args int
	for i, f := range files {
		path := len(s.root) + len(f.rel)
		size, args = size+f.saved.size, args+2*path+32
		tooManyArgs := i > 0 && args > batchArgs
		pathTooLong := path > longestPath && f.saved.kind == regular
		if size > batchBytes || tooManyArgs || pathTooLong {
			return i
		}
	}
	return len(files)
}

// dump gives consume the file at path, or a tar archive of the folder there.
func (s *restic) dump(ctx context.Context, path string, consume func(io.Reader) error) error {
	return s.run(ctx, func(out io.Reader) error { return consume(heartbeatReader{out, s.progress}) }, "dump", s.chosen.ID, cmp.Or(path, "/"))
}

// stream reads the folder as one archive, and returns the files that it did not get through.
func (s *restic) stream(ctx context.Context, files []*file, r receiver) []*file {
	wanted := make(map[string]*file, len(files))
	for _, f := range files {
		wanted[s.root+"/"+f.rel] = f
	}
	_ = s.dump(ctx, s.root, func(out io.Reader) error {
		for archive := tar.NewReader(out); ; {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
				return err
			}
			path := "/" + strings.TrimPrefix(header.Name, "/")
			f := wanted[path]
			if f == nil {
				continue
			}
			content := &errorRecorder{Reader: archive}
			if header.Typeflag == tar.TypeSymlink {
				content.Reader = strings.NewReader(header.Linkname)
			}
			r.receive(f, content, nil)
			if content.err != nil {
				return content.err
			}
			delete(wanted, path)
		}
	})
	left := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return wanted[s.root+"/"+f.rel] == nil })
	// The file that broke the stream goes first, so that it gets restic's explanation.
	if i := slices.IndexFunc(left, func(f *file) bool { return f.state == faulty }); i > 0 {
		left[0], left[i] = left[i], left[0]
	}
	return left
}

// restoreRate streams the folder for a moment. Picking files costs restic a search of
// the whole snapshot, which can make a sample seem a hundred times slower than a full restore.
func (s *restic) restoreRate(ctx context.Context) (rate float64) {
	if !s.restoredByName {
		return 0
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = s.dump(ctx, s.root, func(out io.Reader) error {
		defer cancel()
		archive := tar.NewReader(out)
		header, err := archive.Next()
		start := time.Now()
		defer time.AfterFunc(rateSampleTime, cancel).Stop()
		var cost int64
		for ; err == nil; header, err = archive.Next() {
			if n, _ := io.Copy(io.Discard, archive); header.Typeflag != tar.TypeDir {
				cost += restoreCost(n)
			}
		}
		rate = float64(cost) / max(time.Since(start).Seconds(), 1e-6)
		return nil
	})
	return rate
}

// streamOne reads a file that cannot be restored to the temporary folder.
func (s *restic) streamOne(ctx context.Context, f *file, r receiver) {
	err := s.dump(ctx, s.root+"/"+f.rel, func(out io.Reader) error {
		r.receive(f, out, nil)
		return nil
	})
	if err != nil {
		r.receive(f, nil, err)
	}
}

func (s *restic) restore(ctx context.Context, files []*file, r receiver) error {
	// /tmp is often memory. The folder is private, whatever modes restic gives to those inside it.
	parent := cmp.Or(s.caller.Getenv("TMPDIR"), "/var/tmp")
	temp, err := os.MkdirTemp(parent, "rmguard-drill-")
	if err != nil {
		return fmt.Errorf("cannot restore into %s: %s; set TMPDIR to a folder with 1 GB free", text.Quote(parent), text.Cause(err))
	}
	defer func() { _ = os.RemoveAll(temp) }()
	target := filepath.Join(temp, "r")
	args := []string{"restore", s.chosen.ID, "--target", target}
	// --include takes globs: a[1].txt would restore nothing, and succeed.
	escape := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	for _, f := range files {
		args = append(args, "--include="+escape.Replace(s.root+"/"+f.rel))
	}
	// The restored files decide. restic also fails over an owner or attribute that it may not set.
	failure := s.run(ctx, nil, args...)
	makeAccessible(target)
	return readFolder(ctx, target+s.root, files, failureReceiver{r, failure})
}

// failureReceiver gives restic's failure as the cause for each file that did not come back whole.
type failureReceiver struct {
	receiver
	failure error
}

func (e failureReceiver) receive(f *file, content io.Reader, err error) {
	e.receiver.receive(f, content, err)
	badCopy := f.state == faulty && f.fault.Kind != Unchecked
	if e.failure != nil && (badCopy || f.state == doubtful) {
		e.receiver.receive(f, nil, e.failure)
	}
}

// makeAccessible lets the caller read and remove what restic restored with someone else's modes.
func makeAccessible(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
}

// heartbeatReader counts each read as a sign of life.
type heartbeatReader struct {
	io.Reader
	progress *Progress
}

func (b heartbeatReader) Read(p []byte) (int, error) {
	b.progress.heartbeat()
	return b.Reader.Read(p)
}

// errorRecorder remembers that a read failed.
type errorRecorder struct {
	io.Reader
	err error
}

func (w *errorRecorder) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}
