package policyfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/yamlform"
	"github.com/rmguard/rmguard/policy"
)

const (
	// MachineFile is the machine's main policy.
	MachineFile = "/etc/rmguard/policy.yaml"
	// newFileMode ignores the umask: a policy that someone cannot read stops their rm.
	newFileMode = 0o644
)

// userFile is where package policy looks for a person's own rules.
func userFile() string {
	config, home := os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")
	if !filepath.IsAbs(home) {
		home = account.Self().User().Home
	}
	if !filepath.IsAbs(config) {
		config = filepath.Join(home, ".config")
	}
	return filepath.Join(config, "rmguard/policy.yaml")
}

// DefaultFile is the caller's policy: the one that RMGUARD_POLICY names, or else the machine's
// for root and their own for anyone else.
func DefaultFile() string {
	if named := os.Getenv("RMGUARD_POLICY"); named != "" {
		return named
	}
	if os.Geteuid() == 0 {
		return MachineFile
	}
	return userFile()
}

// Read returns a file's content, cut just past the size limit, so that /dev/zero is no trouble.
// "-" is standard input.
func Read(path string) (data []byte, err error) {
	f := os.Stdin
	if path != "-" {
		if f, err = os.Open(path); err == nil {
			defer f.Close()
		}
	}
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(f, yamlform.MaxBytes+1))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %s", text.Quote(path), text.Cause(err))
	}
	return data, nil
}

// Create writes a new policy file, and never replaces one.
func Create(path, content string) error {
	if fsys.Exists(path) {
		return fmt.Errorf("%s exists already\nChange it with: rmguard policy edit %s", text.Quote(path), text.Word(path))
	}
	err := makeFolders(filepath.Dir(path))
	if err == nil {
		err = fsys.WriteAtomic(path, []byte(content), newFileMode)
	}
	if err != nil {
		return cannotWrite(path, err)
	}
	return nil
}

// makeFolders is MkdirAll without the umask.
func makeFolders(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeFolders(parent); err != nil {
		return err
	}
	err := fsys.MkdirExact(unix.AT_FDCWD, dir, 0o755)
	if st, statErr := os.Stat(dir); statErr == nil && st.IsDir() {
		return nil // even if someone else has just made it
	}
	return err
}

func cannotWrite(path string, err error) error {
	hint := ""
	if errors.Is(err, fs.ErrPermission) {
		hint = "\nRun it with sudo, or use your own policy, " + text.Word(userFile())
	}
	return fmt.Errorf("cannot write %s: %s%s", text.Quote(path), text.Cause(err), hint)
}

// ErrBusy means that someone else is editing the file.
var ErrBusy = errors.New("is being edited by someone else; try again when they have finished")

// lock takes a lock beside path. The kernel drops it if the process dies.
func lock(path string) (unlock func(), err error) {
	name := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock")
	for {
		f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o660)
		if err != nil {
			return nil, cannotWrite(path, err)
		}
		if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
			f.Close()
			if errors.Is(err, unix.EWOULDBLOCK) {
				return nil, fmt.Errorf("%s %w", text.Quote(path), ErrBusy)
			}
			return nil, fmt.Errorf("cannot lock %s: %s", text.Quote(name), text.Cause(err))
		}
		// The last holder may have removed this file between the open and the lock.
		held, _ := f.Stat()
		if now, err := os.Lstat(name); err == nil && os.SameFile(held, now) {
			return func() {
				_ = os.Remove(name)
				f.Close()
			}, nil
		}
		f.Close()
	}
}

// replace swaps in the new content in one step, and keeps the file's mode and owners.
func replace(path string, data []byte) error {
	old, err := os.Stat(path)
	if err != nil {
		return fsys.WriteAtomic(path, data, newFileMode)
	}
	staged := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	if err := fsys.WriteAtomic(staged, data, old.Mode().Perm()); err != nil {
		return err
	}
	// Only root may give a file away; anyone else keeps at least its group, if they are in it.
	if st := old.Sys().(*syscall.Stat_t); os.Lchown(staged, int(st.Uid), int(st.Gid)) != nil {
		_ = os.Lchown(staged, -1, int(st.Gid))
	}
	if err = os.Rename(staged, path); err != nil {
		_ = os.Remove(staged)
	}
	return err
}

// ErrNotInstalled means that an edit was made but the file was left as it was.
var ErrNotInstalled = errors.New("was not changed")

// An Editor changes a policy file through a checked copy.
type Editor struct {
	Out io.Writer
	// Answers is nil when nobody is there to ask.
	Answers *bufio.Reader
	Prompts io.Writer
}

// Edit runs the person's editor on a copy of the file, under a lock, and installs the copy if it
// is valid. A copy that is not installed is kept, and the error names it.
func (e Editor) Edit(path string) error {
	// The target of a link is replaced, not the link, which configuration management may own.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := makeFolders(filepath.Dir(path)); err != nil {
		return cannotWrite(path, err)
	}
	unlock, err := lock(path)
	if err != nil {
		return err
	}
	defer unlock()
	old, exists, err := readForEdit(path)
	if err != nil {
		return err
	}
	start := old
	if len(old) == 0 {
		starter, _ := Starter(nil, false)
		start = []byte(starter)
	}
	dir, err := os.MkdirTemp("", "rmguard-edit-")
	draft := filepath.Join(dir, filepath.Base(path))
	if err == nil {
		err = os.WriteFile(draft, start, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot make a copy to edit: %w", err)
	}
	err = e.editAndInstall(path, draft, old, start, exists)
	if now, unreadable := Read(draft); err != nil && unreadable == nil && !bytes.Equal(now, start) {
		return fmt.Errorf("%w\nYour edit is kept in %s", err, text.Word(draft))
	}
	_ = os.RemoveAll(dir)
	return err
}

func readForEdit(path string) (data []byte, exists bool, err error) {
	st, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, false, nil
	case err == nil && !st.Mode().IsRegular():
		return nil, true, fmt.Errorf("%s is not a regular file; name the file to edit", text.Quote(path))
	case err == nil && st.Size() > yamlform.MaxBytes:
		return nil, true, fmt.Errorf("%s is larger than 1 MiB, so it is no policy; move it away with /bin/mv", text.Quote(path))
	}
	data, err = Read(path)
	return data, true, err
}

func (e Editor) editAndInstall(path, draft string, old, start []byte, exists bool) error {
	declined := func(why string) error { return fmt.Errorf("%s %w: %s", text.Quote(path), ErrNotInstalled, why) }
	for {
		if err := runEditor(draft); err != nil {
			return fmt.Errorf("%s was not changed: %w", text.Quote(path), err)
		}
		data, err := Read(draft)
		if err != nil {
			return err
		}
		report := Check(path, data)
		errs, _ := report.Count()
		if errs == 0 && bytes.Equal(data, start) {
			fmt.Fprintf(e.Out, "%s: no changes\n", text.Safe(path))
			return nil
		}
		report.Print(e.Out)
		if errs > 0 {
			if e.Answers != nil && e.ask("Edit it again? [Y/n] ", "y") {
				continue
			}
			return declined("the edit has " + text.Plural(int64(errs), "error"))
		}
		changes := e.showChanges(path, old, data, exists)
		losesProtection := slices.ContainsFunc(changes, func(c Change) bool { return c.Direction == Loses })
		if losesProtection && e.Answers != nil && !e.ask("Some protection is lost. Install it? [y/N] ", "n") {
			return declined("you said no")
		}
		if now, _, err := readForEdit(path); err != nil || !bytes.Equal(now, old) {
			return declined("something else wrote it during the edit")
		}
		if err := replace(path, data); err != nil {
			return cannotWrite(path, err)
		}
		fmt.Fprintf(e.Out, "installed %s\n", report.Summary())
		return nil
	}
}

// showChanges prints what the edit changes, and returns it.
func (e Editor) showChanges(path string, old, data []byte, exists bool) []Change {
	before, err := policy.Parse(path, old)
	if err != nil {
		before = policy.Builtin()
		if exists {
			fmt.Fprintln(e.Out, "The old file was broken, so every rule is shown as new.")
		}
	}
	after, _ := policy.Parse(path, data)
	changes := Compare(before, after)
	for _, c := range changes {
		fmt.Fprintln(e.Out, c)
	}
	if len(changes) == 0 {
		fmt.Fprintln(e.Out, "Nothing gains or loses protection.")
	}
	return changes
}

// ask takes the end of input as no.
func (e Editor) ask(question, byDefault string) bool {
	fmt.Fprint(e.Prompts, question)
	line, err := e.Answers.ReadString('\n')
	answer := cmp.Or(strings.ToLower(strings.TrimSpace(line)), byDefault)
	return err == nil && (answer == "y" || answer == "yes")
}

func runEditor(file string) error {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"))
	for _, usual := range []string{"editor", "vi", "nano"} {
		if _, err := exec.LookPath(usual); editor == "" && err == nil {
			editor = usual
		}
	}
	if editor == "" {
		return errors.New("no editor was found; name one in EDITOR")
	}
	// Ctrl-C belongs to the editor while it runs.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	// EDITOR is a shell command by custom, as in "code --wait".
	cmd := exec.Command("/bin/sh", "-c", editor+` "$@"`, "sh", file)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the editor %s failed: %w", text.Quote(editor), err)
	}
	return nil
}
