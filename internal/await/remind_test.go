package await

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestRemindSpeaksOnlyWhileTheWorkGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var said []string
		stop := Remind(func(text string) { said = append(said, text) }, "pulling")
		time.Sleep(45 * time.Second)
		stop()
		time.Sleep(time.Minute)
		if want := []string{"still pulling after 20s", "still pulling after 40s"}; !slices.Equal(said, want) {
			t.Errorf("got %q, want %q", said, want)
		}
	})
}
