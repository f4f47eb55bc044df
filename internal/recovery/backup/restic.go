package backup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/sys/account"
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

	chosen resticSnapshot
	root   string // the live folder's path inside chosen; empty for its top
	weight int64  // of all beneath root
	picked bool   // files were restored by name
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
	var complaints head
	cmd.Stderr = &complaints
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
	if err := cmd.Wait(); err != nil && (outputErr == nil || complaints.Len() > 0) {
		return explain(cmd.ProcessState.ExitCode(), complaints.String())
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

// head keeps the start of what is written to it.
type head struct{ buf bytes.Buffer }

func (h *head) Write(p []byte) (int, error) {
	h.buf.Write(p[:min(len(p), max(0, 16<<10-h.buf.Len()))])
	return len(p), nil
}

func (h *head) Len() int       { return h.buf.Len() }
func (h *head) String() string { return h.buf.String() }

// explain words restic's failure. Before 0.17 every failure exits 1, so the text decides too.
func explain(code int, stderr string) error {
	said := complaint(stderr)
	switch {
	case code == 12 || strings.Contains(said, "wrong password"):
		return errors.New("wrong password: restic found no key that it opens")
	case code == 10 || strings.Contains(said, "unable to open config file"):
		return fmt.Errorf("no repository, or it cannot be reached (restic: %s)", said)
	case code == 11:
		return fmt.Errorf("the repository is locked (restic: %s)", said)
	case strings.Contains(said, "ciphertext verification failed"), strings.Contains(said, "invalid data returned"):
		return fmt.Errorf("corrupt data in the repository (restic: %s)", said)
	case said == "":
		return fmt.Errorf("restic ended with status %d and no message", code)
	}
	return errors.New("restic: " + said)
}

// complaint picks the line that says most: the fatal one, or else the first.
func complaint(stderr string) string {
	var said string
	for line := range strings.Lines(stderr) {
		var wrapped struct{ Message string }
		if json.Unmarshal([]byte(line), &wrapped) == nil && wrapped.Message != "" {
			line, _, _ = strings.Cut(wrapped.Message, "\n")
		}
		line, fatal := strings.CutPrefix(strings.TrimSpace(line), "Fatal: ")
		if said == "" || fatal && !strings.HasPrefix(line, "There were ") {
			said = line
		}
	}
	said = record.Redact(said)
	return text.Safe(said[:min(len(said), 400)])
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
