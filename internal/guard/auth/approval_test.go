package auth

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

const (
	removeOld      = "rm -r show/old"
	approvalPolicy = "version: 1\nprotect:\n  - {path: $DIR/show, require: approval, approvers: $DIR/signers}\n"
)

// newArchive returns a studio whose show needs approval by the artist or the supervisor.
func newArchive(t *testing.T) studio {
	t.Helper()
	s := newStudio(t)
	s.show()
	s.Policy(approvalPolicy)
	s.Write("signers", "artist "+s.key("artist")+"supervisor "+s.key("supervisor"))
	return s
}

// key returns the public half of the account's SSH key, which it makes if need be.
func (s studio) key(name string) string {
	s.t.Helper()
	path := s.home(name) + "/.ssh/id_ed25519"
	if !s.Exists(path) {
		s.run(name, "ssh-keygen -q -t ed25519 -N '' -f "+path).Want(s.t, 0)
	}
	public, err := os.ReadFile(path + ".pub")
	testenv.Must(s.t, err)
	return string(public)
}

// ask runs a command that still needs approval, and returns its request.
func (s studio) ask(name, script string, notes ...string) string {
	s.t.Helper()
	return s.requestIn(s.run(name, script).Want(s.t, 1, notes...))
}

func (s studio) requestIn(result testenv.Result) string {
	s.t.Helper()
	match := regexp.MustCompile(`rmguard approve (/\S+)`).FindStringSubmatch(result.Stdout + result.Stderr)
	if match == nil {
		s.t.Fatalf("no request in:\n%s%s", result.Stdout, result.Stderr)
	}
	return match[1]
}

func (s studio) approve(name, args string) testenv.Result {
	s.t.Helper()
	return s.start(name, "rmguard approve "+args).Confirm("old").Wait()
}

func TestApproval(t *testing.T) {
	s := newArchive(t)
	request := s.requestIn(s.start("artist", removeOld).Confirm("old").Wait().Want(t, 1, "Ask supervisor to run"))
	if again := s.ask("artist", removeOld); again != request {
		t.Errorf("a second request %s, beside %s", again, request)
	}
	s.run("supervisor", "rmguard approve").Want(t, 0, "artist, just now: "+removeOld, request)
	s.run("supervisor", "rmguard approve --json").Want(t, 0, `"requester": "artist"`)
	s.run("supervisor", "yes | rmguard approve "+request).Want(t, 1, "terminal")
	s.start("supervisor", "rmguard approve "+request).Confirm("wrong").Wait().Want(t, 1, "not approved")
	s.run("producer", "rmguard approve "+request).Want(t, 1, "none of the keys")
	s.ask("artist", removeOld)
	s.wantKept(true)

	id := request[strings.LastIndexByte(request, '/')+1:]
	s.approve("supervisor", id).Want(t, 0, "Asked by", "2 files", "Approved as supervisor")
	s.ask("root", removeOld)
	s.ask("artist", "rm -r show/new")
	s.ask("artist", removeOld+" show/new")
	s.run("artist", removeOld).Want(t, 0)
	s.wantKept(false)
	s.run("root", "rmguard log --json --outcome done show/old").Want(t, 0, `"user":"artist"`, `"approvers":["supervisor"]`)
	s.run("supervisor", "rmguard log --outcome approved show/old").Want(t, 0, "supervisor on", "asked for by artist", id)
	s.run("supervisor", "rmguard approve "+request).Want(t, 1, "works only once")
	s.run("supervisor", "rmguard approve 000000-000000-000000").Want(t, 2, "no such request")
}

func TestSelfApproval(t *testing.T) {
	testenv.Need(t, "sudo")
	const sudo = `sudo env "PATH=$PATH" `
	s := newArchive(t)
	request := s.ask("artist", removeOld)
	s.run("artist", "rmguard approve "+request).Want(t, 1, "their own request")
	s.run("artist", sudo+"rmguard approve "+request).Want(t, 1, "their own request")
	s.run("artist", `sudo -u supervisor env "PATH=$PATH" rmguard approve `+request).Want(t, 1, "their own request")
	s.approve("root", "--key "+s.home("artist")+"/.ssh/id_ed25519 "+request).Want(t, 1, "the key is the requester's")
	s.run("artist", "rmguard approve "+s.ask("artist", sudo+removeOld)).Want(t, 1, "their own request")

	// Signed by hand, past the checks in approve.
	signByHand := func(name, key string) {
		s.run(name, `cd `+request+`
			printf '{"version":1,"request":"%s","approver":{"uid":61002},"expires":"%s"}\n' \
				"$(sha256sum <request.json | cut -c1-64)" "$(date -u -d '1 hour' +%FT%TZ)" >"$HOME/message"
			ssh-keygen -q -Y sign -n rmguard-approval -f `+key+` <"$HOME/message" | cat "$HOME/message" - >approval-`+name).Want(t, 0)
	}
	signByHand("artist", "~/.ssh/id_ed25519")
	s.ask("artist", removeOld, "by artist does not count: nobody can approve their own")
	signByHand("root", s.home("artist")+"/.ssh/id_ed25519")
	s.ask("artist", removeOld, "the key is the requester's")
	s.key("producer")
	signByHand("producer", "~/.ssh/id_ed25519")
	s.ask("artist", removeOld, "its key is not listed")
	s.wantKept(true)
	signByHand("supervisor", "~/.ssh/id_ed25519")
	s.run("artist", removeOld).Want(t, 0)
}

func TestReplay(t *testing.T) {
	s := newArchive(t)
	s.approve("supervisor", s.ask("artist", removeOld)).Want(t, 0)
	s.Sh("cp -a show/.rmguard/requests kept").Want(t, 0)
	s.run("artist", removeOld+" && rmguard undo").Want(t, 0)
	s.wantKept(true)
	s.ask("artist", removeOld)
	// Root puts back all the records, owners included, and takes away the mark of use.
	s.Sh("find show/.rmguard/requests -delete; cp -a kept show/.rmguard/requests").Want(t, 0)
	s.ask("artist", removeOld, "files have changed")
	s.wantKept(true)
}

func TestOneOfManyRunsGetsTheApproval(t *testing.T) {
	s := newArchive(t)
	s.approve("supervisor", s.ask("artist", removeOld)).Want(t, 0)
	log := s.run("artist", `for i in 1 2 3 4 5 6 7 8; do `+removeOld+` 2>/dev/null & done; wait; rmguard log --json --outcome done,failed`)
	if strings.Count(log.Stdout, "\n") != 1 {
		t.Fatalf("want one run to have acted:\n%s", log.Stdout)
	}
	s.wantKept(false)
}

func TestExpiry(t *testing.T) {
	s := newArchive(t)
	request := s.ask("artist", removeOld)
	s.run("supervisor", "rmguard approve --for 2d "+request).Want(t, 2, "up to 1 day")
	s.approve("supervisor", "--for 0.01s "+request).Want(t, 0)
	s.ask("artist", removeOld, "it expired")
	s.Sh(`sed -i 's/"time":"2[0-9]*/"time":"2001/' `+request+"/request.json").Want(t, 0)
	s.run("supervisor", "rmguard approve "+request).Want(t, 1, "the request has expired")
	s.wantKept(true)

	s.Sh("touch -d '3 days ago' "+request).Want(t, 0)
	s.ask("artist", removeOld)
	if s.Exists(request) {
		t.Error("the old request was not tidied away")
	}
}

func TestAChangedPlan(t *testing.T) {
	for name, change := range map[string]string{
		"a file added deep down": "echo new >show/old/deep/down/new.exr",
		"a file rewritten":       "echo z >show/old/b.exr",
		"a folder swapped":       "/bin/mv show/old show/older; cp -a show/older show/old",
	} {
		t.Run(name, func(t *testing.T) {
			s := newArchive(t)
			request := s.ask("artist", removeOld)
			s.approve("supervisor", request).Want(t, 0)
			s.run("artist", change).Want(t, 0)
			s.ask("artist", removeOld, "files have changed")
			s.run("supervisor", "rmguard approve "+request).Want(t, 1, "changed")
			s.wantKept(true)
		})
	}
}

func TestTheApproverSeesTheDiskAndNotTheClaims(t *testing.T) {
	s := newArchive(t)
	request := s.ask("artist", removeOld)
	s.run("artist", "sed -i 's|show/old|show/notes|' "+request+"/request.json").Want(t, 0)
	s.run("supervisor", "rmguard approve "+request).Want(t, 1, "would not touch the files")
	s.run("artist", `sed -i 's|"uid":61001|"uid":61003|' `+request+"/request.json").Want(t, 0)
	s.run("supervisor", "rmguard approve "+request).Want(t, 1, "not written there by the person it names")
}

func TestEachRuleNeedsItsOwnApprovers(t *testing.T) {
	s := newArchive(t)
	s.Write("friends", "producer "+s.key("producer"))
	s.Write(s.home("artist")+"/.config/rmguard/policy.yaml", strings.NewReplacer("signers", "friends", "$DIR", s.Dir).Replace(approvalPolicy))
	request := s.ask("artist", removeOld, "Ask producer, and also supervisor")
	s.approve("producer", request).Want(t, 0)
	s.ask("artist", removeOld, "Ask supervisor to run")
	s.wantKept(true)
	s.approve("supervisor", request).Want(t, 0)
	s.run("artist", removeOld+" && rmguard log --outcome done").Want(t, 0, "producer, supervisor")
}

func TestPlantedFilesStopNoApproval(t *testing.T) {
	s := newArchive(t)
	s.Run("chmod", "777", "show").Want(t, 0)
	request := s.ask("artist", removeOld)
	s.approve("supervisor", request).Want(t, 0)
	s.run("guest", `cd `+request+`; mkfifo approval-z1 request-0.json; ln -s /dev/zero approval-z2; truncate -s 1T approval-z3
		for i in $(seq 300); do cp approval-2* approval-y$i 2>/dev/null; done
		cd ..; mkfifo 1; ln -s / 2; mkdir 3 4; mkfifo 3/request.json; truncate -s 1T 4/request.json`).Want(t, 0)
	if list := s.run("supervisor", "rmguard approve").Want(t, 0); strings.Count(list.Stdout, "rmguard approve") != 1 {
		t.Errorf("listed:\n%s", list.Stdout)
	}
	s.run("artist", removeOld).Want(t, 0)
}

func TestAPrivateRequestFromAPrivateFolderWithAnAgentsKey(t *testing.T) {
	testenv.Need(t, "ssh-agent")
	s := newArchive(t)
	const command = `cd ~/.ssh && rm -r "$DIR/show/old"`
	request := s.ask("artist", command)
	s.run("producer", "rmguard approve; grep -rs ssh show/.rmguard || echo hidden").Want(t, 0, "no request is waiting", "hidden")
	s.start("supervisor", `ssh-agent -a ~/agent sh -c 'ssh-add -q ~/.ssh/id_ed25519; HOME=/nowhere rmguard approve `+request+`'`).Confirm("old").Wait().Want(t, 0)
	s.run("artist", command).Want(t, 0)
	s.wantKept(false)
}

func TestApprovingTheWholeTreeAndAMove(t *testing.T) {
	for command, word := range map[string]string{"rm -r show": "show", "mv show/old show/new": "old"} {
		t.Run(command, func(t *testing.T) {
			s := newArchive(t)
			s.Run("chown", "61001", ".").Want(t, 0)
			s.start("supervisor", "rmguard approve "+s.ask("artist", command)).Confirm(word).Wait().Want(t, 0)
			s.run("artist", command).Want(t, 0)
			s.wantKept(false)
		})
	}
}

func TestAKeyWithAPassphrase(t *testing.T) {
	s := newArchive(t)
	s.run("supervisor", "ssh-keygen -q -p -a 1 -P '' -N sesame -f ~/.ssh/id_ed25519").Want(t, 0)
	p := s.start("supervisor", "rmguard approve "+s.ask("artist", removeOld)).Confirm("old")
	p.Expect("passphrase")
	p.Send("sesame\r")
	p.Wait().Want(t, 0, "Approved")
	s.run("artist", removeOld).Want(t, 0)
}

func TestApprovingAnEarlyPurge(t *testing.T) {
	for approver, shown := range map[string]string{"supervisor": "cannot look into", "root": "2 files"} {
		t.Run(approver, func(t *testing.T) {
			s := newArchive(t)
			s.approve("supervisor", s.ask("artist", removeOld)).Want(t, 0)
			s.run("artist", removeOld).Want(t, 0)
			s.run("artist", "chmod 700 show/.rmguard/trash.*/*").Want(t, 0) // as if from a private folder
			const purge = "rmguard trash purge --all"
			approve := "rmguard approve --key " + s.home("supervisor") + "/.ssh/id_ed25519 " + s.ask("artist", purge)
			s.start(approver, approve).Confirm("purge").Wait().Want(t, 0, "for good", shown)
			s.run("artist", purge).Want(t, 0)
			s.run("artist", "rmguard undo || rmguard log --outcome purged").Want(t, 0, "purged", "supervisor")
			s.wantKept(false)
		})
	}
}

func TestAGrantNeverStandsInForAnApproval(t *testing.T) {
	s := newArchive(t)
	s.Policy("version: 1\nprotect:\n  - $DIR/show\n  - {path: $DIR/show/old, require: approval, approvers: $DIR/signers}\n")
	p := s.start("artist", "cd show; touch a b; rm a; rm b; rm -r old").Confirm("a").Allow("show").Confirm("old")
	if out := p.Wait().Want(t, 1, "rmguard approve").Stdout; strings.Count(out, "a: allow") != 1 {
		t.Errorf("the session was:\n%s", out)
	}
	s.wantKept(true)
}

func TestARequestBesideAPrivateShowIsListedOnlyForItsPeople(t *testing.T) {
	testenv.Need(t, "setfacl")
	s := newArchive(t)
	s.Sh("chmod 700 show; setfacl -m u:61002:rx show; rmguard trash setup").Want(t, 0)
	request := s.ask("artist", removeOld)
	s.run("supervisor", "rmguard approve").Want(t, 0, request)
	if r := s.run("producer", "rmguard approve; grep -rs show/old .rmguard; true"); strings.Contains(r.Stdout, "show/old") {
		t.Errorf("an outsider saw: %+v", r)
	}
	s.approve("supervisor", request).Want(t, 0)
	s.run("artist", removeOld).Want(t, 0)
	s.wantKept(false)
}
