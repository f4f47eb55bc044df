package auth

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
)

func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	testenv.Must(t, err)
	return data
}

func fixtures(t *testing.T) (*Request, signedApproval) {
	r, err := decodeRequest(fixture(t, "request-v1.json"))
	testenv.Must(t, err)
	c, err := decodeApproval(fixture(t, "approval-v1"))
	testenv.Must(t, err)
	c.owner = c.Approver.UID
	return r, c
}

func TestVersion1IsReadAndWrittenAsEver(t *testing.T) {
	r, c := fixtures(t)
	request, _ := json.Marshal(r)
	statement, _ := json.Marshal(c.statement)
	if !bytes.Equal(append(request, '\n'), fixture(t, "request-v1.json")) || !bytes.Equal(append(statement, '\n'), c.message) {
		t.Errorf("the formats have changed:\n%s\n%s", request, statement)
	}
	if cmd := argv.Parse(string(r.Argv[0]), text.Strings(r.Argv[1:]), r.LookupEnv); cmd.Suffix != ".old" || !slices.Equal(cmd.Operands, []string{"caf\xe9", "ts1"}) {
		t.Errorf("got %+v", cmd)
	}
	_, requestErr := decodeRequest([]byte(`{"version":2,"id":[]}`))
	_, approvalErr := decodeApproval([]byte("{\"version\":2}\n"))
	if !errors.Is(requestErr, errNewer) || !errors.Is(approvalErr, errNewer) {
		t.Errorf("got %v and %v", requestErr, approvalErr)
	}
}

func TestWhatAnApprovalIsBoundTo(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*signedApproval)
		after  time.Duration
		want   string
	}{
		"as signed":            {func(*signedApproval) {}, 59 * time.Minute, ""},
		"expired":              {func(*signedApproval) {}, time.Hour, "expired"},
		"for ever":             {func(c *signedApproval) { c.Expires = c.Expires.AddDate(1, 0, 0) }, 0, "lasts longer"},
		"another request":      {func(c *signedApproval) { c.Request = "0" }, 0, "another request"},
		"same account":         {func(c *signedApproval) { c.Approver.UID = 61005 }, 0, "their own"},
		"behind the requester": {func(c *signedApproval) { c.Approver.UID = 61001 }, 0, "their own"},
		"behind both":          {func(c *signedApproval) { c.Approver.Invoker = &audit.Person{UID: 61001} }, 0, "their own"},
		"the requester's file": {func(c *signedApproval) { c.owner = 61001 }, 0, "their own"},
	} {
		r, given := fixtures(t)
		c.change(&given)
		err := given.validate(r, given.Time.Add(c.after))
		if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestWhoseSignatureCounts(t *testing.T) {
	testenv.Need(t, "ssh-keygen")
	if err := canRunKeygen(account.Self()); err != nil {
		testenv.Unavailable(t, err.Error())
	}
	_, given := fixtures(t)
	_, key, _ := strings.Cut(strings.TrimSpace(string(fixture(t, "allowed_signers"))), " ")
	me := account.Self().User()
	signer := func(c signedApproval, list string) (string, error) {
		path := filepath.Join(t.TempDir(), "allowed signers")
		testenv.Must(t, os.WriteFile(path, []byte(strings.NewReplacer("KEY", key, "ME", me.Name).Replace(list)), 0o644))
		name, err := c.signer(path, Party{Person: audit.Person{User: me.Name, UID: me.UID}})
		name, _, _ = strings.Cut(name, " (")
		return name, err
	}
	for list, want := range map[string]string{
		"supervisor KEY\n": "supervisor",
		"# approvers\r\n\r\nsupervisor@example.com,lead KEY laptop\r\n": "supervisor@example.com",
		"supervisor namespaces=\"rmguard-approval\" KEY":                "supervisor",
		"supervisor namespaces=\"git\" KEY\n":                           "",
		"# supervisor KEY\n":                                            "",
		"ME KEY\n":                                                      "",
		"ME@example.com KEY\n":                                          "",
		"supervisor,ME KEY\n":                                           "",
		"supervisor KEY\nME KEY\n":                                      "",
		"supervisor KEY\nME@example.com KEY\n":                          "",
		"* KEY\n":                                                       "",
	} {
		if name, err := signer(given, list); name != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", list, name, err, want)
		}
	}
	given.message = bytes.Replace(given.message, []byte("10:30"), []byte("23:30"), 1)
	if _, err := signer(given, "supervisor KEY\n"); err == nil {
		t.Error("an edited statement verifies")
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(fixture(f, "request-v1.json"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decodeRequest(data)
		if err != nil {
			return
		}
		if tool := argv.Parse(string(r.Argv[0]), text.Strings(r.Argv[1:]), r.LookupEnv).Tool; (tool != "rm" && tool != "mv") || strings.ContainsAny(r.ID, "/.\x00") {
			t.Fatalf("accepted %+v", r)
		}
		if _, err := json.Marshal([]time.Time{r.Time.UTC(), r.Expires().UTC()}); err != nil && r.isOpen(time.Now()) {
			t.Fatalf("it would stop a listing: %v", err)
		}
	})
}

func FuzzApproval(f *testing.F) {
	f.Add(fixture(f, "approval-v1"))
	r, err := decodeRequest(fixture(f, "request-v1.json"))
	testenv.Must(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := decodeApproval(data)
		if err != nil || c.validate(r, r.Time) != nil {
			return
		}
		if !bytes.Equal(slices.Concat(c.message, c.signature), data) || c.Request != r.hash || r.Requester.includes(c.Approver.UID) {
			t.Fatalf("accepted %q", data)
		}
	})
}
