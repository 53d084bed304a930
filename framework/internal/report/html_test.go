package report

import (
	"fmt"
	"testing"
)

const visibleChecks = `$$("#checks tr").filter(row => row.checkVisibility()).length`

func (b *browser) filter(t *testing.T, id, value string) {
	t.Helper()
	b.eval(t, fmt.Sprintf(`Object.assign($("#%s"), {value: %q}).dispatchEvent(new Event("input"))`, id, value))
}

func TestHTMLCountsTheInstancesOfAMix(t *testing.T) {
	r := walk("gc", "pp")
	r.Stages[0].Versions = map[string][]string{"kubelet": {"v1", "v1", "v1"}}
	r.Stages[1].Versions = map[string][]string{"kubelet": {"v2", "v1", "v1"}}
	wantAll(t, content(t, written(t, r), htmlFile), "<td>v1</td><td><b>2×v1 1×v2</b></td>")
}

func TestHTMLInABrowser(t *testing.T) {
	b := startBrowser(t)

	t.Run("tells the story in words", func(t *testing.T) {
		b.open(t, golden(t))
		b.want(t, `$("h1").innerText`, `FAIL "StatefulSet/ledger is undisturbed" failed after kube-controller-manager 1.33.4 -> 1.34.0.`)
		b.want(t, `$$("#checks tr:nth-child(2) td").map(cell => cell.innerText)`, "ok,ok,FAIL,fail,ok,ok")
		b.want(t, `$$(".versions tr:nth-child(2) td").map(cell => cell.innerText)`, "v1.33.4,v1.33.4,v1.34.0,v1.34.0,v1.34.0,v1.34.0")
		b.want(t, `[".step", ".outage", ".restart"].map(kind => $$("rect" + kind).filter(bar => bar.getBBox().width > 0).length)`, "6,1,1")
	})

	t.Run("opens a failed cell by keyboard", func(t *testing.T) {
		b.open(t, golden(t))
		b.eval(t, `$(".scroll").focus()`)
		b.press(t, "Tab")
		b.want(t, `document.activeElement.innerText`, "FAIL")
		b.press(t, "Enter")
		wantAll(t, b.eval(t, `$("dialog[open]").innerText`), "were replaced", "Diff", "+ uid: 9c1e", "Events", "SuccessfulDelete")
		b.press(t, "Escape")
		b.want(t, `[$("dialog").open, document.activeElement.innerText]`, "false,FAIL")
	})

	t.Run("filters", func(t *testing.T) {
		b.open(t, golden(t))
		b.want(t, visibleChecks, "5")
		b.filter(t, "label", "survival")
		b.want(t, visibleChecks, "2")
		b.filter(t, "status", "flaked")
		b.want(t, visibleChecks, "1")
		b.filter(t, "name", "no such check")
		b.want(t, `$("#shown").innerText`, "0 of 5 checks shown")
	})

	t.Run("is light and dark", func(t *testing.T) {
		const paper = `getComputedStyle(document.body).backgroundColor`
		b.open(t, golden(t))
		b.call(t, "Emulation.setEmulatedMedia", `{"features": [{"name": "prefers-color-scheme", "value": "dark"}]}`)
		b.want(t, paper, "rgb(17, 21, 28)")
		b.eval(t, `$("#theme").click()`)
		b.want(t, paper, "rgb(255, 255, 255)")
	})

	t.Run("keeps hostile text as text", func(t *testing.T) {
		for _, w := range []writer{allHostile(), Merge([]string{written(t, allHostile())})} {
			b.open(t, w)
			b.eval(t, `$("td.failed a").click()`)
			wantAll(t, b.eval(t, `$("dialog[open]").innerText`), `</script></pre></title><img src=x onerror=`)
			b.want(t, `[$$("img").length, $$("script").length, document.title == "run"]`, "0,1,false")
		}
	})

	t.Run("may load nothing", func(t *testing.T) {
		b.open(t, golden(t))
		b.want(t, `performance.getEntriesByType("resource").length`, "0")
		b.want(t, `fetch("data:,x").then(() => "loaded", () => "refused")`, "refused")
	})

	t.Run("shows the worst of 5,000 checks first, and finds any", func(t *testing.T) {
		b.open(t, large())
		b.want(t, visibleChecks, "300")
		b.want(t, `$("#checks th").innerText`, "workloads check 4999")
		b.eval(t, `$("#more").click()`)
		b.want(t, visibleChecks, "600")
		b.filter(t, "name", "check 4321")
		b.want(t, visibleChecks, "1")
	})
}
