// Package policy turns policy files into rules, and a path into the hits of those rules.
//
// One matcher serves two kinds of question. [Policy.Hits] goes by name alone, so nothing need
// exist. [Policy.OnDisk] also follows links and bind mounts, and asks what is really there.
//
// Rules are judged one by one and every hit must be satisfied, so no source can weaken another.
// The package never prints and never writes.
package policy

import (
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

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
	if name == "" {
		name = "-"
	}
	p := newPolicy(os.Getenv)
	if err := faultsIn(p.add(name, data, namedFile, nil)); err != nil {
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
		if !filepath.IsAbs(named) {
			cwd, _ := unix.Getwd()
			named = fsys.Join(cwd, named)
		}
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
	if err := faultsIn(problems); err != nil {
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
