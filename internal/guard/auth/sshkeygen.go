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
func canRunKeygen() error {
	if _, known := account.ByID(uint32(os.Getuid())); !known {
		return fmt.Errorf("ssh-keygen does not run for uid %d, which has no account on this machine", os.Getuid())
	}
	_, err := systemTool("ssh-keygen")
	return err
}

// sign signs message. ssh-keygen uses the agent, or asks for a passphrase on the terminal.
func (k key) sign(ctx context.Context, message []byte) ([]byte, error) {
	// It finds a key in the agent by a file that holds the public half.
	file := cmp.Or(k.file, pipedFile)
	signature, err := keygen(ctx, []byte(k.public), message, os.Stderr, "-q", "-Y", "sign", "-n", namespace, "-f", file)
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
	out, err := keygen(ctx, signature, message, nil, slices.Concat([]string{"-Y"}, args, []string{"-s", pipedFile})...)
	return string(out), err
}

// keygen runs ssh-keygen with piped as the content of pipedFile. A real file could
// be swapped after it was read, and the disk may be full.
func keygen(ctx context.Context, piped, stdin []byte, stderr io.Writer, args ...string) ([]byte, error) {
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
	if stderr == nil {
		cmd.Env = []string{} // a check depends on nothing that the requester has set, not even TZ
	}
	return cmd.Output()
}
