package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui/browser"
)

// slowRestore is the number of entries from which a restore takes long enough to be announced.
const slowRestore = 1000

// browseTrash lets the person pick from what was removed beneath the working directory, and restores that.
func browseTrash(cmd *cobra.Command, t guard.Trash, o restoreOptions) error {
	dir, err := t.Absolute(".")
	if err == nil {
		dir, err = store.Physical(t.Caller, dir)
	}
	if err != nil {
		return errors.New("cannot find the working directory; change to a folder that exists, or name the whole PATH to restore")
	}
	// A warning would be drawn over the screen, and lost with it.
	stderr := &heldWriter{to: cmd.ErrOrStderr()}
	cmd.SetErr(stderr)
	entries, err := browser.Run(cmd.Context(), browser.Options{
		Dir: dir, Source: trashSource{t, dir, o.before}.read, Owner: ownerNames{}.of, Flags: describeFlags(o),
	})
	stderr.release()
	switch {
	case errors.Is(err, browser.ErrNoTerminal):
		return fmt.Errorf("name the PATH to restore: %w\nTo find one, try 'rmguard trash find NAME' or 'rmguard trash list'", err)
	case errors.Is(err, browser.ErrInterrupted):
		return exitError{err, interrupt.ExitCode}
	case err != nil, len(entries) == 0:
		return err
	}
	if len(entries) >= slowRestore && !o.dryRun {
		fmt.Fprintf(cmd.ErrOrStderr(), "Restoring %s...\n", text.Plural(int64(len(entries)), "item"))
	}
	return restoreEntries(cmd, t, entries, o)
}

func describeFlags(o restoreOptions) (phrases []string) {
	if o.dryRun {
		phrases = append(phrases, "A dry run")
	}
	if !o.before.IsZero() {
		phrases = append(phrases, "Only what was removed before "+o.before.Local().Format(timeLayout))
	}
	if o.to != "" {
		phrases = append(phrases, "Restores into "+text.Word(o.to))
	}
	if o.keepBoth {
		phrases = append(phrases, "Keeps both where a name is taken")
	}
	return phrases
}

// A trashSource reads the trash around a folder for the browser.
type trashSource struct {
	trash  guard.Trash
	dir    string
	before time.Time
}

// read starts with the stores in and above the folder. Those beneath it take a walk of the tree to find, so they come second.
func (s trashSource) read(ctx context.Context, found func(trash.Entry), warnOnScreen func([]string)) {
	type itemID struct {
		operation string
		n         int
	}
	seen := map[itemID]bool{}
	readStores := func() {
		for op := range s.trash.NewestFirst(ctx) {
			if ctx.Err() != nil {
				return
			}
			for _, e := range s.entriesOf(op) {
				if id := (itemID{op.ID, e.Item.N}); !seen[id] {
					seen[id] = true
					found(e)
				}
			}
		}
		warnOnScreen(s.omissions())
	}
	s.trash.Trees = []string{s.dir}
	readStores()
	near := s.trash.Stores(ctx)
	s.trash.Deep = true
	if slices.ContainsFunc(s.trash.Stores(ctx), func(path string) bool { return !slices.Contains(near, path) }) {
		readStores()
	}
}

func (s trashSource) entriesOf(op *trash.Operation) []trash.Entry {
	tooNew := !s.before.IsZero() && !op.Time.Before(s.before)
	if tooNew || op.Redundant {
		return nil
	}
	return slices.DeleteFunc(op.Entries(), func(e trash.Entry) bool { return !fsys.Within(e.Path, s.dir) && !fsys.Within(s.dir, e.Path) })
}

// omissions says what could not be listed.
func (s trashSource) omissions() (lines []string) {
	if note := describeClosed(s.trash); note != "" {
		lines = append(lines, strings.ToUpper(note[:1])+note[1:])
	}
	if len(s.trash.Problems) > 0 || metDeadShare.Load() {
		lines = append(lines, "Some of the trash could not be read; 'rmguard trash list .' says why")
	}
	return lines
}

// A heldWriter keeps what is written, from any goroutine, until it is released.
type heldWriter struct {
	to io.Writer

	mu       sync.Mutex
	held     []byte
	released bool
}

func (w *heldWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.released {
		return w.to.Write(p)
	}
	w.held = append(w.held, p...)
	return len(p), nil
}

func (w *heldWriter) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.released = true
	fmt.Fprint(w.to, string(w.held))
}
