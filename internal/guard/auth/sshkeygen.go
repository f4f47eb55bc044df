package auth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	// namespace keeps a signature made for anything else, such as a commit, from serving here.
	namespace      = "rmguard-approval"
	signatureStart = "-----BEGIN SSH SIGNATURE-----"
	pipedFile      = "/dev/fd/3"
	checkTimeout   = 30 * time.Second
)

var errNotListed = errors.New("its key is not listed")

// canRunKeygen tells the failures that would otherwise look like a bad signature.
func canRunKeygen(c *account.Caller) error {
	if _, known := account.ByID(c.UID); !known {
		return fmt.Errorf("ssh-keygen does not run for uid %d, which has no account on this machine", c.UID)
	}
	_, err := systemTool("ssh-keygen")
	return err
}

// sign signs message. ssh-keygen uses the agent, or asks for a passphrase on the terminal.
func (k key) sign(ctx context.Context, c *account.Caller, message []byte, stderr io.Writer) ([]byte, error) {
	// It finds a key in the agent by a file that holds the public half.
	file := cmp.Or(k.file, pipedFile)
	signature, err := keygen(ctx, c.Env, []byte(k.public), message, stderr, "-q", "-Y", "sign", "-n", namespace, "-f", file)
	if _, failed := errors.AsType[*exec.ExitError](err); failed && k.file != "" {
		return nil, fmt.Errorf("ssh-keygen could not sign with %s", text.Quote(k.file))
	} else if failed {
		return nil, errors.New("ssh-keygen could not sign with the key in your SSH agent")
	}
	return signature, err
}

// principalsOf returns the names that an allowed_signers file gives to the key of a signature.
func principalsOf(list string, signature []byte) ([]string, error) {
	out, err := checkSignature(signature, nil, "find-principals", "-f", list)
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, fmt.Errorf("%w in %s", errNotListed, text.Word(list))
	}
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' || r == ',' }), err
}

func verify(list, principal string, c signedApproval) bool {
	_, err := checkSignature(c.signature, c.message, "verify", "-f", list, "-n", namespace, "-I", principal)
	return err == nil
}

func checkSignature(signature, message []byte, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	// A check depends on nothing that the requester has set, not even TZ.
	out, err := keygen(ctx, nil, signature, message, nil, slices.Concat([]string{"-Y"}, args, []string{"-s", pipedFile})...)
	return string(out), err
}

// keygen runs ssh-keygen with piped as the content of pipedFile. A real file could
// be swapped after it was read, and the disk may be full.
func keygen(ctx context.Context, env []string, piped, stdin []byte, stderr io.Writer, args ...string) ([]byte, error) {
	tool, err := systemTool("ssh-keygen")
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	go func() {
		_, _ = w.Write(piped) // half a key or signature makes ssh-keygen fail
		w.Close()
	}()
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Stdin, cmd.Stderr, cmd.ExtraFiles = bytes.NewReader(stdin), stderr, []*os.File{r}
	cmd.Env = append([]string{}, env...)
	return cmd.Output()
}

// key is one of the caller's SSH keys.
type key struct {
	// public is the line of its .pub file, and file is empty if only the agent holds it.
	public, file string
}

// listedKeys returns, for each list that has one, a key of the caller's that is on it.
func listedKeys(ctx context.Context, c *account.Caller, lists []string) ([]key, error) {
	own := append(keyFiles(c), agentKeys(ctx, c)...)
	var keys []key
	var failure error
	for _, list := range lists {
		lines, err := readSigners(list)
		failure = cmp.Or(failure, err)
		listed := func(k key) bool {
			return slices.ContainsFunc(lines, func(l signerLine) bool { return l.key == publicKey(k.public) })
		}
		if i := slices.IndexFunc(own, listed); i >= 0 && !slices.ContainsFunc(keys, listed) {
			keys = append(keys, own[i])
		}
	}
	if len(keys) > 0 {
		return keys, nil
	}
	return nil, cmp.Or(failure, fmt.Errorf("none of the keys in ~/.ssh or your SSH agent is listed in %s\n"+
		"If you are an approver, name your key with --key", text.Line(lists)))
}

func keyFiles(c *account.Caller) []key {
	dir := fsys.Join(cmp.Or(c.Getenv("HOME"), c.User().Home), ".ssh")
	entries, _ := os.ReadDir(dir)
	var keys []key
	for _, entry := range entries {
		name, isPublic := strings.CutSuffix(entry.Name(), ".pub")
		if _, err := fsys.Follow(fsys.Join(dir, name)); isPublic && err == nil {
			public, _ := readFollowing(fsys.Join(dir, entry.Name()))
			keys = append(keys, key{string(public), fsys.Join(dir, name)})
		}
	}
	return keys
}

func agentKeys(ctx context.Context, c *account.Caller) []key {
	tool, err := systemTool("ssh-add")
	if err != nil || c.Getenv("SSH_AUTH_SOCK") == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, tool, "-L")
	cmd.Env = c.Env
	out, _ := cmd.Output()
	var keys []key
	for line := range strings.Lines(string(out)) {
		keys = append(keys, key{public: line})
	}
	return keys
}
