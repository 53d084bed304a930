package balancer

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"time"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// backend says its one-letter name on each connection, and then echoes.
func backend(t *testing.T, name string) net.Listener {
	t.Helper()
	listener := listen(t)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				_, _ = io.WriteString(conn, name)
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener
}

func connect(t *testing.T, to net.Listener) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", to.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return conn
}

// letter reads one byte, or gives "-" for a closed connection.
func letter(t *testing.T, conn net.Conn) string {
	t.Helper()
	got := []byte("-")
	if _, err := conn.Read(got); err != nil && !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return string(got)
}

func TestRoundRobin(t *testing.T) {
	for _, c := range []struct {
		unready, dead []string
		want          string
	}{
		{nil, nil, "abca"},
		{[]string{"b"}, nil, "acca"},
		{nil, []string{"a"}, "bbcb"},
		{[]string{"a", "b", "c"}, []string{"c"}, "abaa"},
		{nil, []string{"a", "b", "c"}, "----"},
	} {
		front, names := listen(t), map[string]string{}
		var addresses []string
		for _, name := range []string{"a", "b", "c"} {
			server := backend(t, name)
			address := server.Addr().String()
			if slices.Contains(c.dead, name) {
				address = "127.0.0.1:not-a-port" // A closed port could be taken by another test.
			}
			addresses, names[address] = append(addresses, address), name
		}
		go Serve(t.Context(), front, RoundRobin(addresses, func(_ context.Context, address string) error {
			if slices.Contains(c.unready, names[address]) {
				return errors.New("starting")
			}
			return nil
		}))
		got := ""
		for range c.want {
			got += letter(t, connect(t, front))
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestServeForwardsBothWaysUntilItsContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	front, server, ended := listen(t), backend(t, "a"), make(chan struct{})
	go func() {
		Serve(ctx, front, func(context.Context) (io.ReadWriteCloser, error) { return net.Dial("tcp", server.Addr().String()) })
		close(ended)
	}()
	conn := connect(t, front)
	if _, err := io.WriteString(conn, "x"); err != nil {
		t.Fatal(err)
	}
	got := letter(t, conn) + letter(t, conn)
	cancel()
	<-ended
	if got += letter(t, conn); got != "ax-" {
		t.Errorf("got %s", got)
	}
}

func TestInOrderKeepsToTheFirstServerThatIsReady(t *testing.T) {
	addresses := []string{backend(t, "a").Addr().String(), backend(t, "b").Addr().String(), backend(t, "c").Addr().String()}
	for unready, want := range map[string]string{"": "aaa", addresses[0]: "bbb"} {
		front := listen(t)
		go Serve(t.Context(), front, InOrder(addresses, func(_ context.Context, address string) error {
			if address == unready {
				return errors.New("starting")
			}
			return nil
		}))
		if got := letter(t, connect(t, front)) + letter(t, connect(t, front)) + letter(t, connect(t, front)); got != want {
			t.Errorf("the connections reached %s, want %s", got, want)
		}
	}
}
