package engine

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestShell(t *testing.T) {
	shell, err := openShell(exec.Command("bash"))
	if err != nil {
		t.Fatal(err)
	}
	if out, err := shell.Run(t.Context(), "cat; printf \"it's\\nhere\""); out != "it's\nhere" || err != nil {
		t.Errorf("got %q, %v", out, err)
	}
	if out, err := shell.Run(t.Context(), "echo why >&2; false | cat; echo unreached"); out != "why" || err == nil || !strings.Contains(err.Error(), "why") {
		t.Errorf("a failing script gave %q, %v", out, err)
	}

	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, _ = shell.Run(brief, "sleep 0.2; echo abandoned")
	if out, _ := shell.Run(t.Context(), "echo mine"); out != "mine" {
		t.Errorf("after an abandoned script, got %q", out)
	}

	shell.Close()
	if _, err := shell.Run(t.Context(), "true"); !errors.Is(err, ErrShellEnded) {
		t.Errorf("a closed shell gave %v", err)
	}
}
