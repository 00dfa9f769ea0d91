package native

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

func delayedSend() (*call, *route) {
	c := &call{ctx: new(fasthttp.RequestCtx)}
	c.ctx.Request.SetRequestURI("/v1/spools/default/queues/q/send?handle=true")
	c.ctx.Request.Header.Set("Bobbin-Delay-Seconds", "600")
	c.ctx.Request.Header.Set("Bobbin-Group", "g")
	return c, new(queueRoutes["/send"][post])
}

func TestReadingInputsAllocatesNothing(t *testing.T) {
	c, send := delayedSend()
	var inputErr, delayErr error
	allocations := testing.AllocsPerRun(10, func() {
		*c = call{ctx: c.ctx}
		inputErr = c.readInputs(send)
		_, delayErr = c.delay()
	})
	require.NoError(t, inputErr)
	require.NoError(t, delayErr)
	require.Zero(t, allocations)
}

func TestRequestIsPassedOnInTheSpellingThatEveryReleaseReads(t *testing.T) {
	c, send := delayedSend()
	require.NoError(t, c.readInputs(send))
	c.useSpoolerSpelling(send.headers)
	header := &c.ctx.Request.Header
	require.Equal(t, "600", string(header.Peek("Spooler-Delay-Seconds")))
	require.Empty(t, header.Peek("Bobbin-Delay-Seconds"))
	require.Equal(t, "g", string(header.Peek("Bobbin-Group")))
}
