package backup

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// restic is a backup in a restic repository, read through the real program.
type restic struct {
	policy.Restic
	caller *account.Caller
	// names are the paths under which the live folder may have been backed up.
	names    []string
	maxAge   time.Duration
	progress *Progress

	chosen         resticSnapshot
	root           string // the live folder's path inside chosen; empty for its top
	cost           int64  // the restoreCost of all beneath root
	restoredByName bool   // files were restored by name
}

// run starts restic and gives its output to consume, which may be nil.
func (s *restic) run(ctx context.Context, consume func(io.Reader) error, args ...string) error {
	program, err := findRestic(s.caller.Getenv("PATH"))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A lock would write to the repository, and a cache would hide its damaged metadata.
	cmd := exec.CommandContext(ctx, program, append([]string{"--no-lock", "--no-cache"}, args...)...)
	cmd.Env = s.environment()
	cmd.WaitDelay = time.Second
	var stderr prefixBuffer
	cmd.Stderr = &stderr
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("cannot run restic: %s", text.Cause(err))
	}
	var outputErr error
	if consume != nil {
		outputErr = consume(out)
	}
	if outputErr != nil {
		// A restic that is failing gets a moment to say why.
		defer time.AfterFunc(2*time.Second, cancel).Stop()
	}
	_, _ = io.Copy(io.Discard, out)
	if err := cmd.Wait(); err != nil && (outputErr == nil || len(stderr) > 0) {
		return resticError(cmd.ProcessState.ExitCode(), string(stderr))
	}
	if outputErr != nil {
		return fmt.Errorf("cannot understand restic's output: %s", text.Cause(outputErr))
	}
	return nil
}

// findRestic is exec.LookPath on the caller's PATH, and likewise refuses a program in a relative folder.
func findRestic(searchPath string) (string, error) {
	for _, dir := range filepath.SplitList(searchPath) {
		program, err := exec.LookPath(cmp.Or(dir, ".") + "/restic")
		if err != nil {
			continue
		}
		if !filepath.IsAbs(program) {
			return "", fmt.Errorf("cannot run restic: %w", &exec.Error{Name: "restic", Err: exec.ErrDot})
		}
		return program, nil
	}
	return "", errors.New("the restic program is not on PATH; install it")
}

// environment carries the repository, whose address may hold a password, so that no argument does.
func (s *restic) environment() []string {
	set := []string{"RESTIC_REPOSITORY=" + s.Repository}
	overridden := []string{"RESTIC_REPOSITORY_FILE"}
	if s.PasswordFile != "" {
		set = append(set, "RESTIC_PASSWORD_FILE="+s.PasswordFile)
		overridden = append(overridden, "RESTIC_PASSWORD", "RESTIC_PASSWORD_COMMAND")
	}
	return append(slices.DeleteFunc(slices.Clone(s.caller.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(overridden, name)
	}), set...)
}

// prefixBuffer keeps the first 16 kB that are written to it.
type prefixBuffer []byte

func (b *prefixBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 16<<10-len(*b))]...)
	return len(p), nil
}

// resticError describes restic's failure. Before 0.17 every failure exits 1, so the text decides too.
func resticError(code int, stderr string) error {
	message := mainMessage(stderr)
	switch {
	case code == 12 || strings.Contains(message, "wrong password"):
		return errors.New("wrong password: restic found no key that it opens")
	case code == 10 || strings.Contains(message, "unable to open config file"):
		return fmt.Errorf("no repository, or it cannot be reached (restic: %s)", message)
	case code == 11:
		return fmt.Errorf("the repository is locked (restic: %s)", message)
	case strings.Contains(message, "ciphertext verification failed"), strings.Contains(message, "invalid data returned"):
		return fmt.Errorf("corrupt data in the repository (restic: %s)", message)
	case message == "":
		return fmt.Errorf("restic ended with status %d and no message", code)
	}
	return errors.New("restic: " + message)
}

// mainMessage picks the line that says most: the fatal one, or else the first.
func mainMessage(stderr string) string {
	var message string
	for line := range strings.Lines(stderr) {
		var wrapped struct{ Message string }
		if json.Unmarshal([]byte(line), &wrapped) == nil && wrapped.Message != "" {
			line, _, _ = strings.Cut(wrapped.Message, "\n")
		}
		line, fatal := strings.CutPrefix(strings.TrimSpace(line), "Fatal: ")
		if message == "" || fatal && !strings.HasPrefix(line, "There were ") {
			message = line
		}
	}
	message = record.Redact(message)
	return text.Safe(message[:min(len(message), 400)])
}

// replaced is false because a restic snapshot never changes.
func (s *restic) replaced() bool { return false }

// location splits a repository's address into a local path or the name of a server.
func location(repository string) (path, remote string) {
	scheme, rest, found := strings.Cut(repository, ":")
	switch {
	case !found || strings.ContainsAny(scheme, "/."):
		return repository, ""
	case scheme == "local":
		return rest, ""
	}
	if _, address, ok := strings.Cut(rest, "//"); ok {
		rest = address
	}
	rest = rest[strings.LastIndexByte(rest, '@')+1:]
	if end := strings.IndexAny(rest, ":/"); end >= 0 {
		rest = rest[:end]
	}
	return "", rest
}

type resticSnapshot struct {
	ID    string
	Time  time.Time
	Paths []string
	// name is the one of the live folder's names that Paths are related to.
	name string
}

func (s *restic) open(ctx context.Context) (snapshot, error) {
	args := []string{"snapshots", "--json"}
	if s.Host != "" {
		args = append(args, "--host="+s.Host)
	}
	if s.Tag != "" {
		args = append(args, "--tag="+s.Tag)
	}
	var all []resticSnapshot
	start := time.Now()
	if err := s.run(ctx, func(out io.Reader) error { return json.NewDecoder(out).Decode(&all) }, args...); err != nil {
		return snapshot{}, err
	}
	newest, found := newestOf(all, s.names, s.maxAge, start)
	if !found {
		return snapshot{}, fmt.Errorf("no snapshot: the repository has %s, and none of %s", text.Plural(int64(len(all)), "snapshot"), text.Quote(s.names[0]))
	}
	s.chosen = newest
	snap := snapshot{name: "restic snapshot " + newest.ID[:min(8, len(newest.ID))], time: newest.Time, began: newest.Time,
		datedBy: "restic", overhead: time.Since(start)}
	snap.path, snap.remote = location(s.Repository)
	return snap, nil
}

// newestOf picks the snapshot to test. restic's own --path wants an exact match,
// which misses a backup of a parent. A later snapshot of only a part, made by
// hand perhaps, does not displace a whole one that is fresh.
func newestOf(all []resticSnapshot, names []string, maxAge time.Duration, now time.Time) (resticSnapshot, bool) {
	var whole, related resticSnapshot
	for _, snap := range all {
		for _, name := range names {
			snap.name = name
			holds := slices.ContainsFunc(snap.Paths, func(p string) bool { return fsys.Within(name, p) })
			if holds && snap.Time.After(whole.Time) {
				whole = snap
			}
			if snap.Time.After(related.Time) && (holds || slices.ContainsFunc(snap.Paths, func(p string) bool { return fsys.Within(p, name) })) {
				related = snap
			}
		}
	}
	if whole.ID != "" && (maxAge == 0 || now.Sub(whole.Time) <= maxAge) {
		return whole, true
	}
	return related, related.ID != ""
}

func (s *restic) list(ctx context.Context, live *node, _ func(string) bool) (listing, error) {
	s.root = s.chosen.name
	top, err := s.ls(ctx, "--recursive", s.chosen.ID, s.root)
	saved := descend(top, s.root)
	if err == nil && (saved == nil || s.root == "/") {
		// A backup of a relative path records the absolute one, but stores only the part that was typed.
		top, err = s.ls(ctx, s.chosen.ID)
		s.root, saved = locate(top, s.chosen.name, live)
	}
	if err != nil {
		return listing{}, err
	}
	saved.eachFile(func(n *node) { s.cost += restoreCost(n.size) })
	return listing{root: saved}, nil
}

// locate finds, among the endings of path, the folder of top that is most like live.
func locate(top *node, path string, live *node) (root string, saved *node) {
	best := -1
	for rest := strings.TrimPrefix(path, "/"); ; _, rest, _ = strings.Cut(rest, "/") {
		if candidate := descend(top, rest); candidate != nil {
			shared := 0
			for _, c := range live.children {
				if candidate.child(c.name) != nil {
					shared++
				}
			}
			if shared > best {
				best, root, saved = shared, strings.TrimSuffix("/"+rest, "/"), candidate
			}
		}
		if rest == "" {
			return root, saved
		}
	}
}

// descend returns the folder at path, or nil.
func descend(n *node, path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		if name != "" {
			n = n.child(name)
		}
	}
	if n == nil || n.kind != folder {
		return nil
	}
	return n
}

func (s *restic) ls(ctx context.Context, args ...string) (*node, error) {
	top := &node{kind: folder}
	err := s.run(ctx, func(out io.Reader) error { return parseListing(out, top, s.progress) }, append([]string{"ls", "--json"}, args...)...)
	return top, err
}

// resticEntry is a line of "restic ls --json". From 0.17 message_type replaces struct_type.
type resticEntry struct {
	StructType   string `json:"struct_type"`
	MessageType  string `json:"message_type"`
	Type, Path   string
	Size         int64
	Mtime, Ctime time.Time
}

// parseListing builds a tree beneath top. It follows the order of the lines, a
// folder before its entries, because names that are not UTF-8 may print alike.
func parseListing(out io.Reader, top *node, progress *Progress) error {
	open := []*node{top}
	closeTo := func(depth int) {
		for ; len(open) > depth; open = open[:len(open)-1] {
			open[len(open)-1].sortChildren()
		}
	}
	defer closeTo(0)
	add := func(n *node) {
		parent := open[len(open)-1]
		parent.children = append(parent.children, n)
		if n.kind == folder {
			open = append(open, n)
		}
	}
	for lines := json.NewDecoder(out); ; {
		var e resticEntry
		if err := lines.Decode(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if cmp.Or(e.MessageType, e.StructType) != "node" {
			continue
		}
		names := strings.Split(strings.TrimPrefix(e.Path, "/"), "/")
		depth := 1
		for depth < min(len(open), len(names)) && open[depth].name == names[depth-1] {
			depth++
		}
		closeTo(depth)
		// The folders above the one that was asked for are not listed.
		for _, name := range names[depth-1 : len(names)-1] {
			add(&node{name: name, kind: folder})
		}
		add(e.node(strings.Clone(names[len(names)-1])))
		progress.add(1, 0)
	}
}

func (e resticEntry) node(name string) *node {
	n := &node{name: name, size: e.Size, mtime: e.Mtime.UnixNano(), kind: special}
	if !e.Ctime.IsZero() {
		n.ctime = e.Ctime.UnixNano()
	}
	switch e.Type {
	case "file":
		n.kind = regular
	case "symlink":
		n.kind = link
	case "dir":
		n.kind = folder
	}
	return n
}

// repairNames gives the backup's entries the names of the live ones that they stand
// for. restic's listing turns each byte that is not UTF-8 into U+FFFD.
func repairNames(live, saved *node) {
	if saved == nil {
		return
	}
	mangled := map[string][]*node{}
	for _, k := range saved.children {
		// A live name that really holds U+FFFD keeps one entry for itself.
		if strings.Contains(k.name, "\ufffd") && (live.child(k.name) == nil || saved.child(k.name) != k) {
			mangled[k.name] = append(mangled[k.name], k)
		}
	}
	if len(mangled) == 0 {
		return
	}
	// Names that are mangled alike are told apart by their times first, and then by their order.
	for _, byTime := range []bool{true, false} {
		for _, l := range live.children {
			key := string([]rune(l.name))
			if key == l.name || slices.ContainsFunc(mangled[key], func(k *node) bool { return k.name == l.name }) {
				continue
			}
			for _, k := range mangled[key] {
				if k.name == key && (!byTime || k.mtime == l.mtime) {
					k.name = l.name
					break
				}
			}
		}
	}
	saved.sortChildren()
}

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
func (s *restic) read(ctx context.Context, files []*file, c *comparer) error {
	var wanted int64
	for _, f := range files {
		wanted += restoreCost(f.saved.size)
	}
	if 2*wanted >= s.cost {
		// A stream ends at the first damage. Restores then say which files it hit.
		files = s.stream(ctx, files, c)
	}
	for len(files) > 0 && ctx.Err() == nil {
		n := s.batchSize(files)
		s.restoredByName = true
		if n == 0 {
			n = 1
			s.streamOne(ctx, files[0], c)
		} else if err := s.restore(ctx, files[:n], c); err != nil {
			return err
		}
		if c.damaged() {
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
func (s *restic) stream(ctx context.Context, files []*file, c *comparer) []*file {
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
			var content io.Reader = archive
			if header.Typeflag == tar.TypeSymlink {
				content = strings.NewReader(header.Linkname)
			}
			c.receive(f, content, nil)
			if f.hasFault(Unreadable) {
				return errors.New(f.fault.What)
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
func (s *restic) streamOne(ctx context.Context, f *file, c *comparer) {
	err := s.dump(ctx, s.root+"/"+f.rel, func(out io.Reader) error {
		c.receive(f, out, nil)
		return nil
	})
	if err != nil {
		c.receive(f, nil, err)
	}
}

func (s *restic) restore(ctx context.Context, files []*file, c *comparer) error {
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
	return readFolder(ctx, target+s.root, files, func(f *file, content io.Reader, err error) {
		c.receive(f, content, err)
		// restic's failure is the cause for each file that did not come back whole.
		badCopy := f.state == faulty && f.fault.Kind != Unchecked
		if failure != nil && (badCopy || f.state == doubtful) {
			c.receive(f, nil, failure)
		}
	})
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

func (r heartbeatReader) Read(p []byte) (int, error) {
	r.progress.heartbeat()
	return r.Reader.Read(p)
}
