// Package policy turns policy files into rules, and a path into the hits of those rules.
//
// One matcher serves two kinds of question. [Policy.Hits] goes by name alone, so nothing need
// exist. [Policy.OnDisk] also follows links and bind mounts, and asks what is really there.
//
// Rules are judged one by one and every hit must be satisfied, so no source can weaken another.
// The package never prints and never writes.
package policy

import (
	"cmp"
	"errors"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/yamlform"
)

// A Policy is the built-in rules plus those of any number of files. It is safe for concurrent use.
type Policy struct {
	rules   []*Rule // from files
	backups []Backup
	sources []string

	homes *homes
	// These are made on first use: removing a plain file needs neither.
	builtin func() []*Rule
	start   func() []cursor
}

func newPolicy(getenv func(string) string) *Policy {
	p := &Policy{homes: newHomes(getenv)}
	p.builtin = sync.OnceValue(func() []*Rule { return builtinRulesFor(p.homes) })
	p.start = sync.OnceValue(func() []cursor { return newMatcher(writtenPatterns(p.Rules())).cursors[0] })
	return p
}

// Rules returns the rules of each file in the order read, and then the built-in ones.
func (p *Policy) Rules() []*Rule { return slices.Concat(p.rules, p.builtin()) }

// Backups returns the declared backups in the order read. Their names differ.
func (p *Policy) Backups() []Backup { return slices.Clone(p.backups) }

// Sources returns the files that were read.
func (p *Policy) Sources() []string { return slices.Clone(p.sources) }

const machineDir = "/etc/rmguard"

// Load returns the built-in rules plus those of every source: /etc/rmguard/policy.yaml,
// /etc/rmguard/policy.d/*.yaml, $RMGUARD_POLICY and $XDG_CONFIG_HOME/rmguard/policy.yaml.
// If one exists or is named, but cannot be used, the error is an [*Error].
func Load(getenv func(string) string) (*Policy, error) {
	p := newPolicy(getenv)
	return p.load(p.findSources(machineDir))
}

// LoadFile returns the built-in rules plus those of one file, which may be a pipe.
func LoadFile(path string) (*Policy, error) {
	return newPolicy(os.Getenv).load([]source{{path: path, rank: namedFile, mayBePipe: true}})
}

// Parse returns the built-in rules plus those in data. The name is used in positions.
func Parse(name string, data []byte) (*Policy, error) {
	p := newPolicy(os.Getenv)
	if err := errorsIn(p.add(cmp.Or(name, "-"), data, namedFile, nil)); err != nil {
		return nil, err
	}
	return p, nil
}

// Files returns the files that [Load] would read or fail on, without parsing them.
func Files(getenv func(string) string) []string {
	var paths []string
	for _, s := range newPolicy(getenv).findSources(machineDir) {
		if _, _, err := s.read(); !errors.Is(err, errAbsent) && !slices.Contains(paths, s.path) {
			paths = append(paths, s.path)
		}
	}
	return paths
}

// Places yields the paths that [Load] looks at. A folder comes before it is listed, so that a caller can stop there.
func Places(getenv func(string) string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !yield(machineDir + "/policy.d") {
			return
		}
		for _, s := range newPolicy(getenv).findSources(machineDir) {
			if !yield(s.path) {
				return
			}
		}
	}
}

// A source is a place where a policy file may be.
type source struct {
	path      string
	rank      rank
	mayBePipe bool
	err       error // set for a folder of files that could not be listed
}

// findSources returns the sources in order of authority.
func (p *Policy) findSources(machineDir string) []source {
	sources := append([]source{{path: machineDir + "/policy.yaml", rank: machineFile}}, dropIns(machineDir+"/policy.d")...)
	if named := p.homes.getenv("RMGUARD_POLICY"); named != "" {
		named, _ = fsys.Absolute(named)
		sources = append(sources, source{path: named, rank: namedFile})
	}
	config := cleanAbsolute(p.homes.getenv("XDG_CONFIG_HOME"))
	if config == "" {
		config = cleanAbsolute(fsys.Join(p.homes.current(), ".config"))
	}
	if config != "" {
		sources = append(sources, source{path: fsys.Join(config, "rmguard/policy.yaml"), rank: userFile})
	}
	return sources
}

func dropIns(dir string) []source {
	fd, err := fsys.OpenDir(dir)
	if fsys.IsMissing(err) {
		return nil
	}
	var names []string
	if err == nil {
		defer fsys.Close(fd)
		names, err = fsys.Names(fd)
	}
	if err != nil {
		return []source{{path: dir, rank: machineDropIn, err: err}}
	}
	slices.Sort(names)
	var sources []source
	for _, name := range names {
		// Editors and "policy edit" keep hidden copies beside the file.
		if strings.HasSuffix(name, ".yaml") && name[0] != '.' {
			sources = append(sources, source{path: dir + "/" + name, rank: machineDropIn})
		}
	}
	return sources
}

func (p *Policy) load(sources []source) (*Policy, error) {
	var problems []Problem
	var seen []fsys.Stat
	for _, s := range sources {
		data, st, err := s.read()
		switch {
		case errors.Is(err, errAbsent):
		case err != nil:
			problems = append(problems, s.unreadable(err))
		case !slices.ContainsFunc(seen, st.Same):
			seen = append(seen, st)
			problems = append(problems, p.add(s.path, data, s.rank, nil)...)
		}
	}
	if err := errorsIn(problems); err != nil {
		return nil, err
	}
	return p, nil
}

var (
	errAbsent     = errors.New("no such source")
	errNotRegular = errors.New("it is not a regular file")
)

// read returns errAbsent if the source need not exist and does not. A dangling link exists.
func (s source) read() (data []byte, st fsys.Stat, err error) {
	if s.err != nil {
		return nil, st, s.err
	}
	if err := fsys.Reachable(s.path); err != nil {
		return nil, st, err
	}
	flags := unix.O_RDONLY | unix.O_NOCTTY
	if !s.mayBePipe {
		flags |= unix.O_NONBLOCK
	}
	fd, err := fsys.OpenAt(unix.AT_FDCWD, s.path, flags, 0)
	if err != nil && s.rank != namedFile {
		// After su, HOME may be another person's closed home, whose policy is not the caller's.
		if _, err := fsys.Lstat(s.path); fsys.IsMissing(err) || s.rank == userFile && errors.Is(err, unix.EACCES) {
			return nil, st, errAbsent
		}
	}
	if err != nil {
		return nil, st, err
	}
	defer fsys.Close(fd)
	if st, err = fsys.Fstat(fd); err != nil {
		return nil, st, err
	}
	if !st.IsRegular() && !st.IsDir() && !s.mayBePipe {
		return nil, st, errNotRegular
	}
	data, err = fsys.ReadAll(fd, yamlform.MaxBytes)
	return data, st, err
}

func (s source) unreadable(err error) Problem {
	hint := "make it a file that everyone can read, or remove it"
	switch _, dead := errors.AsType[*mounts.DeadError](err); {
	case dead:
		hint = "try again when its server is back"
	case s.mayBePipe:
		hint = "check its name and permissions"
	case s.rank == namedFile:
		hint = "RMGUARD_POLICY names it: correct or unset that variable"
	}
	return Problem{Position: Position{s.path, 1, 1}, Message: "cannot read the policy: " + text.Cause(err), Hint: hint}
}

// Builtin returns the rules that hold with no file: those for /, the system's top folders and homes.
func Builtin() *Policy { return newPolicy(os.Getenv) }

func builtinRulesFor(h *homes) []*Rule {
	rule := func(glob, reason string) *Rule {
		r := &Rule{Path: glob, Reason: reason, Scope: Folder, Require: Confirm, Keep: DefaultKeep, rank: builtinRules}
		r.paths, _ = parseGlob(glob)
		return r
	}
	const system, home = "The system needs this folder.", "This is a home folder."
	rules := []*Rule{
		rule("/", "This is the whole machine."),
		rule("/{bin,boot,dev,etc,home,lib,lib32,lib64,libx32,media,mnt,opt,proc,run,sbin,snap,srv,sys,usr,var}", system),
		rule("/{usr/{bin,include,lib,lib64,libexec,local,sbin,share},var/lib}", system),
		rule("/{Applications,Library,System,Users,Volumes,private}", system),
		rule("/{home/*,Users/*,root}", home),
	}
	usualHomes := rules[len(rules)-1]
	for _, dir := range h.guarded() {
		parent, _ := fsys.Split(dir)
		inUsualPlace := parent == "/home" || parent == "/Users" || dir == "/root"
		if !inUsualPlace && dir != "/" {
			own := *usualHomes
			own.Path, own.paths = dir, []pattern{literalPattern(dir)}
			rules = append(rules, &own)
		}
	}
	return rules
}

// homes knows the caller's home folder, as HOME says and as the account file does.
type homes struct {
	getenv  func(string) string
	account func() string
}

func newHomes(getenv func(string) string) *homes {
	return &homes{getenv, sync.OnceValue(func() string { return cleanAbsolute(account.LocalHomeByID(uint32(os.Geteuid()))) })}
}

// cleanAbsolute returns "" for a relative path.
func cleanAbsolute(dir string) string {
	if !path.IsAbs(dir) {
		return ""
	}
	return path.Clean(dir)
}

// current is what "~" means: HOME, or else the account's home.
func (h *homes) current() string {
	if dir := cleanAbsolute(h.getenv("HOME")); dir != "" {
		return dir
	}
	return h.account()
}

// both returns HOME and the account's home, where they are known and differ.
func (h *homes) both() []string {
	return slices.DeleteFunc(slices.Compact([]string{h.current(), h.account()}), func(dir string) bool { return dir == "" })
}

// guarded leaves out a HOME in a temporary folder, which a test or a build script made and will remove.
func (h *homes) guarded() []string {
	return slices.DeleteFunc(h.both(), func(dir string) bool { return dir != h.account() && h.isTemporary(dir) })
}

func (h *homes) isTemporary(dir string) bool {
	for _, temp := range []string{cleanAbsolute(h.getenv("TMPDIR")), "/dev/shm", "/run", "/var/folders", "/private/var/folders"} {
		if len(temp) > 1 && fsys.Within(dir, temp) {
			return true
		}
	}
	return slices.ContainsFunc(strings.Split(dir, "/"), func(name string) bool {
		return slices.Contains([]string{"tmp", "temp", ".tmp"}, name) || strings.HasPrefix(name, "tmp.")
	})
}
