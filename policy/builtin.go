package policy

import (
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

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
