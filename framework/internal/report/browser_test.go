package report

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// browser drives Chromium over its DevTools pipe, which opens no port, sends
// real key presses, and leaves the page and its content policy as they are.
type browser struct {
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	var path string
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if path, _ = exec.LookPath(name); path != "" {
			break
		}
	}
	if path == "" && os.Getenv("SKEWWALK_TEST_BROWSER") == "1" {
		t.Fatal("SKEWWALK_TEST_BROWSER=1, but no Chromium is on PATH")
	} else if path == "" {
		t.Skip("no Chromium on PATH")
	}
	// Not t.TempDir: it fails a test when a dying helper process writes one last file.
	profile, err := os.MkdirTemp("", "skewwalk-browser")
	must(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--remote-debugging-pipe", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+profile)
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	must(t, cmd.Start())
	_, _ = theirCommands.Close(), theirReplies.Close()
	t.Cleanup(func() {
		cancel()
		_, _, _, _ = cmd.Wait(), commands.Close(), replies.Close(), os.RemoveAll(profile)
	})

	b := &browser{commands: commands, replies: bufio.NewReader(replies)}
	target := b.call(t, "Target.createTarget", `{"url": "about:blank"}`).Result.TargetID
	b.session = b.call(t, "Target.attachToTarget", fmt.Sprintf(`{"targetId": %q, "flatten": true}`, target)).Result.SessionID
	b.call(t, "Page.enable", `{}`)
	b.call(t, "Emulation.setFocusEmulationEnabled", `{"enabled": true}`)
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type reply struct {
	ID     int
	Error  json.RawMessage
	Result struct {
		TargetID, SessionID string
		Result              struct{ Value string }
		ExceptionDetails    json.RawMessage
	}
}

func (b *browser) call(t *testing.T, method, params string) reply {
	t.Helper()
	b.lastID++
	command, err := json.Marshal(struct {
		ID      int             `json:"id"`
		Session string          `json:"sessionId,omitempty"`
		Method  string          `json:"method"`
		Params  json.RawMessage `json:"params"`
	}{b.lastID, b.session, method, json.RawMessage(params)})
	must(t, err)
	_, err = b.commands.Write(append(command, 0))
	must(t, err)
	for {
		message, err := b.replies.ReadBytes(0)
		must(t, err)
		var r reply
		must(t, json.Unmarshal(message[:len(message)-1], &r))
		if r.ID != b.lastID {
			continue
		}
		if r.Error != nil || r.Result.ExceptionDetails != nil {
			t.Fatalf("%s %s: %s", method, params, message)
		}
		return r
	}
}

// open returns when the report has loaded. Page.navigate answers once the new
// document is the current one.
func (b *browser) open(t *testing.T, w writer) {
	t.Helper()
	b.call(t, "Page.navigate", fmt.Sprintf(`{"url": %q}`, "file://"+filepath.Join(written(t, w), htmlFile)))
	b.eval(t, `document.readyState == "complete" || new Promise(done => addEventListener("load", done))`)
}

// eval returns the value of a JavaScript expression as text.
func (b *browser) eval(t *testing.T, expression string) string {
	t.Helper()
	wrapped := "(async ($, $$) => String(await (" + expression + ")))" +
		"(q => document.querySelector(q), q => [...document.querySelectorAll(q)])"
	return b.call(t, "Runtime.evaluate", fmt.Sprintf(`{"expression": %q, "awaitPromise": true}`, wrapped)).Result.Result.Value
}

func (b *browser) want(t *testing.T, expression, want string) {
	t.Helper()
	if got := b.eval(t, expression); got != want {
		t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b *browser) press(t *testing.T, key string) {
	t.Helper()
	code := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27}[key]
	for _, phase := range []string{"rawKeyDown", "keyUp"} {
		b.call(t, "Input.dispatchKeyEvent", fmt.Sprintf(`{"type": %q, "key": %q, "windowsVirtualKeyCode": %d}`, phase, key, code))
	}
}
