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

	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/yamlform"
	"github.com/rmguard/rmguard/policy"
)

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
		starter, _ := Starter(nil)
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
