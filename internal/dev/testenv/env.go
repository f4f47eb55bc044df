package testenv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// commandTimeout ends a command that hangs, so that the test fails with its output.
const commandTimeout = 2 * time.Minute

// Env is one test's folder, variables and account.
type Env struct {
	Base  string // holds Dir, Home and the policy
	Dir   string // an empty folder for the test's trees
	Home  string
	Bin   string // rmguard
	Links string // the folder of rm and mv links, first on PATH
	Cwd   string // where commands start; Dir at first

	t    testing.TB
	vars map[string]string
	user *syscall.Credential
	hook func(Call) Fault
}

// Result is how a command ended. Code is 128 plus the signal if one killed it.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// New makes an Env that is removed when the test ends. Only the built-in rules apply at first.
func New(t testing.TB) *Env {
	t.Helper()
	installed := Prefix(t)
	base, err := openTempDir("rmguard-")
	Must(t, err)
	t.Cleanup(func() {
		if os.RemoveAll(base) != nil {
			_ = exec.Command("chmod", "-R", "u+rwx", base).Run()
			Must(t, os.RemoveAll(base))
		}
	})
	e := &Env{
		Base: base, Dir: base + "/work", Cwd: base + "/work", Home: base + "/home",
		Bin: installed + "/bin/rmguard", Links: installed + "/libexec/rmguard", t: t,
	}
	for _, dir := range []string{e.Dir, e.Home, base + "/tmp"} {
		Must(t, os.Mkdir(dir, 0o755))
	}
	Must(t, os.Chmod(base+"/tmp", 0o777|os.ModeSticky))
	e.vars = map[string]string{
		"PATH": e.Links + ":" + installed + "/bin:" + os.Getenv("PATH"), "HOME": e.Home, "TMPDIR": base + "/tmp",
		"DIR": e.Dir, "TERM": "dumb", "LC_ALL": "C.UTF-8", "TZ": "UTC",
		"RMGUARD_SYSLOG": base + "/syslog.sock", "GORACE": "atexit_sleep_ms=0 halt_on_error=1",
	}
	return e
}

// Must fails the test at once if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Setenv sets a variable for later commands.
func (e *Env) Setenv(key, value string) { e.vars[key] = value }

// Unsetenv removes a variable for later commands.
func (e *Env) Unsetenv(key string) { delete(e.vars, key) }

// Environ returns the variables that commands get.
func (e *Env) Environ() []string {
	var list []string
	for key, value := range e.vars {
		list = append(list, key+"="+value)
	}
	return list
}

// Policy makes yaml the policy, with $DIR replaced, and returns the file's path.
func (e *Env) Policy(yaml string) string {
	e.t.Helper()
	path := e.Base + "/policy.yaml"
	Must(e.t, os.WriteFile(path, []byte(strings.ReplaceAll(yaml, "$DIR", e.Dir)), 0o644))
	e.Setenv("RMGUARD_POLICY", path)
	return path
}

// Path returns the absolute path of rel, which is relative to Dir.
func (e *Env) Path(rel string) string {
	if filepath.IsAbs(rel) {
		return rel
	}
	return filepath.Join(e.Dir, rel)
}

// Write makes a file, and the folders above it, and returns its path.
func (e *Env) Write(rel, content string) string {
	e.t.Helper()
	path := e.Path(rel)
	Must(e.t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(e.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// Exists reports whether rel is there; a dangling link is.
func (e *Env) Exists(rel string) bool {
	_, err := os.Lstat(e.Path(rel))
	return err == nil
}

// In returns a copy of e whose commands start in rel.
func (e *Env) In(rel string) *Env {
	c := *e
	c.Cwd, c.vars = e.Path(rel), maps.Clone(e.vars)
	return &c
}

// AsUser returns a copy of e that runs commands as uid, with a HOME of its own.
// The first of gids is the primary group, by default the same number as uid.
func (e *Env) AsUser(uid uint32, gids ...uint32) *Env {
	e.t.Helper()
	NeedRoot(e.t)
	if len(gids) == 0 {
		gids = []uint32{uid}
	}
	c := e.In(e.Cwd)
	c.user = &syscall.Credential{Uid: uid, Gid: gids[0], Groups: gids}
	c.Home = fmt.Sprintf("%s/home-%d", e.Base, uid)
	c.Setenv("HOME", c.Home)
	Must(e.t, os.MkdirAll(c.Home, 0o700))
	Must(e.t, os.Chown(c.Home, int(uid), int(gids[0])))
	return c
}

// Unprivileged returns e itself for an ordinary user. For root it returns a copy
// that runs as one, to whom it gives all that is in Dir.
func (e *Env) Unprivileged() *Env {
	e.t.Helper()
	if os.Geteuid() != 0 {
		return e
	}
	Must(e.t, exec.Command("chown", "-hR", "60001:60001", e.Dir).Run())
	return e.AsUser(60001)
}

// Command prepares a command in a session of its own, so with no terminal.
// rm, mv and rmguard are the built binary.
func (e *Env) Command(name string, args ...string) *exec.Cmd {
	path := name
	switch name {
	case "rm", "mv":
		path = e.Links + "/" + name
	case "rmguard":
		path = e.Bin
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	e.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = e.Cwd, append(e.Environ(), "PWD="+e.Cwd), 5*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: e.user}
	return cmd
}

// Run runs a command with no terminal and no input.
func (e *Env) Run(name string, args ...string) Result {
	e.t.Helper()
	return e.Finish(e.Command(name, args...))
}

// Finish runs a prepared command and collects its output.
func (e *Env) Finish(cmd *exec.Cmd) Result {
	e.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := e.start(cmd.Start)
	if err == nil {
		err = cmd.Wait()
	}
	code := exitCode(e.t, cmd, err)
	return Result{stdout.String(), stderr.String(), code}
}

// Sh runs a script with sh -e.
func (e *Env) Sh(script string) Result {
	e.t.Helper()
	return e.Run("sh", "-ec", script)
}

func exitCode(t testing.TB, cmd *exec.Cmd, err error) int {
	t.Helper()
	if cmd.ProcessState == nil || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v: %v", cmd.Args, err)
		return -1
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

// Want fails the test unless the command ended with code and its output holds each of parts.
func (r Result) Want(t testing.TB, code int, parts ...string) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("exit code %d, want %d\n%s%s", r.Code, code, r.Stdout, r.Stderr)
	}
	for _, part := range parts {
		if !strings.Contains(r.Stdout+r.Stderr, part) {
			t.Fatalf("output lacks %q:\n%s%s", part, r.Stdout, r.Stderr)
		}
	}
	return r
}

// sandboxScript leaves $1 the only writable place on disk, besides the coverage folder $3, and then runs the script $2.
const sandboxScript = `
mount --make-rprivate /
mount --bind "$1" "$1"
[ -z "$3" ] || mount --bind "$3" "$3"
findmnt -rno TARGET | while read -r point; do
	case $point in /proc | /proc/* | /sys | /sys/* | /dev | /dev/pts | "$1" | "$3") continue ;; esac
	mount -o remount,bind,ro "$point" 2>/dev/null || true
done
if [ -w / ]; then echo "cannot make / read-only" >&2; exit 99; fi
cd "$PWD"
exec sh -ec "$2"
`

// Namespace runs a script with sh -e as root, in a private mount namespace in
// which only Base can be written.
func (e *Env) Namespace(script string) Result {
	e.t.Helper()
	return e.Run("unshare", e.NamespaceArgs(script)...)
}

// NamespaceArgs returns the arguments of unshare for Namespace, for use with Start.
func (e *Env) NamespaceArgs(script string) []string {
	e.t.Helper()
	NeedRoot(e.t)
	Need(e.t, "unshare", "findmnt")
	if exec.Command("unshare", "-m", "true").Run() != nil {
		Unavailable(e.t, "mount namespaces are not allowed here")
	}
	return []string{"-m", "sh", "-ec", sandboxScript, "sh", e.Base, script, coverageDir}
}

// Call is a file-system call that a command is about to make.
type Call struct {
	Name string // such as "renameat"
	// Writes is set if the call would change the disk.
	Writes bool
	// Dir is the folder that the call's first argument stands for, if any.
	Dir string
	PID int
}

// Fault is what becomes of a Call: an error number, Proceed or Kill.
type Fault = syscall.Errno

// The faults that are not errors.
const (
	Proceed Fault = 0
	Kill    Fault = 1 << 16 // SIGKILL, before the call takes effect
)

// WithFaults returns a copy of e whose commands, and their children, put each
// file-system call to hook first, one at a time.
func (e *Env) WithFaults(hook func(Call) Fault) *Env {
	e.t.Helper()
	NeedFaults(e.t)
	c := e.In(e.Cwd)
	c.hook = hook
	return c
}

// start runs launch, which starts a process.
func (e *Env) start(launch func() error) error {
	if e.hook == nil {
		return launch()
	}
	return intercept(e.hook, launch)
}
