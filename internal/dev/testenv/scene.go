package testenv

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// GNU returns the path of GNU's own rm or mv, and its version. It looks where the shim does: on PATH first.
func GNU(t testing.TB, tool string) (path, version string) {
	t.Helper()
	for _, dir := range filepath.SplitList(os.Getenv("PATH") + ":/usr/bin:/bin") {
		path := dir + "/" + tool
		if target, _ := filepath.EvalSymlinks(path); filepath.Base(target) == "rmguard" || !filepath.IsAbs(dir) {
			continue
		}
		out, _ := exec.Command(path, "--version").Output()
		first, _, _ := strings.Cut(string(out), "\n")
		if _, version, ok := strings.Cut(first, "(GNU coreutils) "); ok {
			return path, version
		}
	}
	Unavailable(t, "GNU "+tool+" is not installed")
	return "", ""
}

// Scene is a random tree and a random rm or mv to run in it. Neither a link nor
// an operand leads out of the folder that it is built in.
type Scene struct {
	Tool  string
	Args  []string
	Cwd   string // relative to the folder
	Input string // answers for -i
}

// sceneDepth is how far below its folder a scene's tree starts: further than its dots can climb.
const sceneDepth = "0/1/2/3/4/5/6/7"

var sceneNames = []string{"a", "b", "c", "a~", "b~", "a.~1~", "b.bak", ".hid", "-r", "sp ace", "new\nline", "it's", "\xff\xfe", "*", "é"}

type sceneBuilder struct {
	*rand.Rand
	top         string
	paths, dirs []string
}

// NewScene builds the scene for seed in dir. With restricted, some files and folders are closed to their owner.
func NewScene(t testing.TB, seed uint64, dir string, restricted bool) Scene {
	t.Helper()
	b := sceneBuilder{Rand: rand.New(rand.NewPCG(seed, 1)), top: filepath.Join(dir, sceneDepth), dirs: []string{"."}}
	Must(t, os.MkdirAll(b.top, 0o755))
	for range 8 + b.IntN(16) {
		b.add()
	}
	for i := len(b.paths) - 1; restricted && i >= 0; i-- {
		if st, err := os.Lstat(filepath.Join(b.top, b.paths[i])); err == nil && st.Mode()&os.ModeSymlink == 0 && b.IntN(7) == 0 {
			Must(t, os.Chmod(filepath.Join(b.top, b.paths[i]), pick(b.Rand, []os.FileMode{0o555, 0o555, 0o444, 0o311, 0})))
		}
	}
	s := Scene{Tool: pick(b.Rand, []string{"rm", "mv"}), Cwd: sceneDepth}
	for range 40 {
		s.Input += pick(b.Rand, []string{"y\n", "y\n", "y\n", "n\n"})
	}
	options := strings.Fields("-r -r -rf -rf -rf -f -d -v -v -i -I --rec --one-file-system --interactive=n ---presume-input-tty")
	if s.Tool == "mv" {
		options = strings.Fields("-f -n -u -v -v -i -b -b -T --backup=numbered --backup=existing -S.bak --strip-trailing-slashes")
	}
	for range b.IntN(4) {
		s.Args = append(s.Args, pick(b.Rand, options))
	}
	s.Args = append(s.Args, "--")
	for range 1 + b.IntN(2)*b.IntN(4) {
		s.Args = append(s.Args, b.operand(b.paths))
	}
	if s.Tool == "mv" {
		s.Args = append(s.Args, b.operand(pick(b.Rand, [][]string{b.paths, b.dirs})))
	}
	return s
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func (b *sceneBuilder) name() string { return sceneNames[b.IntN(1+b.IntN(len(sceneNames)))] }

func (b *sceneBuilder) add() {
	dir := pick(b.Rand, b.dirs)
	rel := filepath.Join(dir, b.name())
	path := filepath.Join(b.top, rel)
	if _, err := os.Lstat(path); err == nil || strings.Count(rel, "/") > 2 {
		return
	}
	var err error
	switch kind := b.IntN(10); {
	case kind < 3:
		err, b.dirs = os.Mkdir(path, 0o755), append(b.dirs, rel)
	case kind < 5 && len(b.paths) > 0:
		target, _ := filepath.Rel(dir, pick(b.Rand, pick(b.Rand, [][]string{b.paths, b.dirs})))
		err = os.Symlink(target, path)
	case kind < 6 && len(b.paths) > 0:
		err = os.Link(filepath.Join(b.top, pick(b.Rand, b.paths)), path)
	default:
		when := time.Unix(1e9+int64(b.IntN(3)), 0)
		if err = os.WriteFile(path, []byte(rel[:len(rel)*b.IntN(2)]), 0o644); err == nil {
			err = os.Chtimes(path, when, when)
		}
	}
	if err == nil {
		b.paths = append(b.paths, rel)
	}
}

// operand spells a path in one of the ways that people and scripts do.
func (b *sceneBuilder) operand(from []string) string {
	path := b.name()
	if len(from) > 0 {
		path = pick(b.Rand, from)
	}
	switch b.IntN(14) {
	case 0, 1:
		return path + "/"
	case 2, 3:
		return path + "/" + b.name()
	case 4:
		return path + "/../" + b.name()
	case 5:
		return pick(b.Rand, []string{path + "/.", path + "//", "./" + path, "", b.name()})
	}
	return path
}
