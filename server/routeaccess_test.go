package server_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/server/internal/sns"
	"github.com/bobbin-queue/bobbin/server/internal/sqs"
	"github.com/bobbin-queue/bobbin/server/internal/zaqar"
)

// frontDoor is one API, and how it refuses.
type frontDoor struct {
	routes                                 []string
	uses                                   []routeUse
	do                                     func(u user, line, body string, headers ...string) *reply
	noKey, wrongKey, revokedKey, forbidden string
}

var (
	routeNames   = regexp.MustCompile(`\*[^/?]*`)
	zaqarVersion = regexp.MustCompile(` /v[0-9.]+`)
	// namesNothing finds a request that a key for other queues may make.
	namesNothing = regexp.MustCompile(`^(GET (/queues|/v1/whoami|/v1/spools|/v1/spools/\*default(/queues|/topics|/pushes|/history|/events.*)?)?|List(Queues|Topics|Subscriptions))$`)
	// acmesOwn finds a request that can mean nothing in another account.
	acmesOwn = regexp.MustCompile(`\{(lease|handle|receipt|claim|number|task|acme|webhook)\}`)
)

func TestEveryRouteAdmitsOnlyWhomItShould(t *testing.T) {
	t.Parallel()
	for _, door := range []frontDoor{
		{native.Routes(), nativeUses, user.native, "401 unauthenticated", "401 unauthenticated", "401 unauthenticated", "403 forbidden"},
		{zaqar.Routes(), zaqarUses, user.zaqar, "401", "401", "401", "403"},
		{sqs.Actions(), sqsUses, user.sqs, "403 MissingAuthenticationToken", "403 SignatureDoesNotMatch", "403 InvalidClientTokenId", "403 AccessDenied"},
		{sns.Actions(), snsUses, user.sns, "403 MissingAuthenticationToken", "403 SignatureDoesNotMatch", "403 InvalidClientTokenId", "403 AuthorizationError"},
	} {
		unused := slices.Clone(door.uses)
		for _, route := range door.routes {
			listed := false
			for _, use := range door.uses {
				line := use.route
				if !zaqarVersion.MatchString(line) && !strings.Contains(line, " /admin/") {
					line = strings.Replace(line, " ", zaqarVersion.FindString(route), 1)
				}
				if pattern, _, _ := strings.Cut(routeNames.ReplaceAllString(line, "*"), "?"); pattern == route {
					listed, unused = true, slices.DeleteFunc(unused, func(other routeUse) bool { return other == use })
					t.Run(line, func(t *testing.T) { door.walk(t, use, strings.ReplaceAll(line, "*", "")) })
				}
			}
			require.True(t, listed, "the table does not say who may use %s", route)
		}
		require.Empty(t, unused)
	}
}

func (door frontDoor) walk(t *testing.T, use routeUse, line string) {
	options := servertest.Options{DiskCapacity: 16 << 20, Server: server.Options{SQS: server.SQSOptions{NoCoolDowns: true}}}
	if usesHistory.MatchString(line) {
		options.Dir = t.TempDir()
	}
	r := newRigWith(t, options, "")
	acme, rival := r.tenant("acme", acmeNumber, ""), r.tenant("rival", rivalNumber, "")
	if options.Dir != "" {
		require.NoError(t, acme.home.ConfigureHistory(t.Context(), func(s *engine.HistorySettings) { s.KeepPayloads = true }))
	}
	roles := map[rune]user{'o': r.user("default", engine.RoleAdmin, ""), 'm': r.user("default", engine.RoleMetrics, "")}
	for letter, role := range map[rune]engine.Role{'a': "admin", 'f': "full", 'w': "worker", 's': "send-only", 'r': "receive-only", 'l': "read-only"} {
		roles[letter] = r.user("acme", role, "")
	}
	revoked, outsider := r.user("acme", engine.RoleAdmin, ""), r.user("rival", engine.RoleAdmin, "")
	require.NoError(t, acme.RevokeKey(revoked.id))
	r.stock(rival, "theirs") // Its messages have the same ids as acme's, so only a token's owner tells them apart.
	var fill *strings.Replacer
	restock := func() {
		_ = acme.DeleteSpool("new") // Only one route makes it.
		_, _ = acme.CreateSpool("side")
		names := append(r.stock(acme, "private"), "{key}", revoked.id)
		if strings.Contains(use.body, "{task}") || use.route == stopRedrive {
			task := roles['a'].sqs("StartMessageMoveTask", strings.NewReplacer(names...).Replace(
				`"MaxNumberOfMessagesPerSecond":1,"SourceArn":`+arnPrefix+`q","DestinationArn":`+arnPrefix+`private"`))
			names = append(names, "{task}", task.Want(200).Text("TaskHandle"))
			// The task takes its first step by itself, and no other while the clock stands still.
			require.Eventually(t, func() bool {
				tasks, err := acme.home.Redrives(t.Context(), "q")
				return err == nil && tasks[0].Moved == 1
			}, longestWait, time.Millisecond)
		}
		fill = strings.NewReplacer(names...)
	}
	try := func(u user) *reply {
		headers := strings.FieldsFunc(fill.Replace(use.header), func(r rune) bool { return r == '\n' })
		return door.do(u, fill.Replace(line), fill.Replace(use.body), append(headers, "X-Project-Id: default")...)
	}
	restock()
	if use.who == strangers {
		require.Empty(t, try(user{r: r}).Want(204).Body)
		return
	}
	boundAside := r.user("acme", engine.RoleFull, "side")
	roles['b'] = r.user("acme", engine.RoleFull, "default")
	roles['p'] = r.narrowUser("acme", "q", "t", "new", "priv*")
	beside := r.narrowUser("acme", "qx*", "other")
	who, isAdminRoute := strings.Replace(use.who, "f", "fbp", 1), strings.Contains(line, " /admin/")
	if use.route == resumePushes {
		who = strings.TrimSuffix(who, "p")
	}

	before := r.holdings()
	if noKey, isLink := asLinks[use.route]; isLink {
		guess := strings.ReplaceAll(fill.Replace(use.body), "-secret", "-guess")
		requireOutcome(t, noKey, door.do(user{r: r}, line, guess), "no key")
	} else {
		requireOutcome(t, door.noKey, try(user{r: r}), "no key")
	}
	requireOutcome(t, door.wrongKey, try(user{r, roles['a'].id, "bobbin_" + xs(33)}), "a wrong key")
	requireOutcome(t, door.revokedKey, try(revoked), "a revoked key")
	for _, letter := range "afbpwmsrl" {
		if !strings.ContainsRune(who, letter) {
			requireOutcome(t, door.forbidden, try(roles[letter]), "role", string(letter))
		}
	}
	if got := try(beside); namesNothing.MatchString(use.route) {
		require.NotRegexp(t, `private|\b[qt]\b`, requireOutcome(t, "ok", got).Body, "a listing shows what the patterns leave out")
	} else {
		requireOutcome(t, door.forbidden, got, "a key for other queues")
	}
	require.Equal(t, before, r.holdings(), "a refused request changed something")

	elsewhere := map[string]user{"rival/default": outsider, "acme/side": boundAside}
	if !isAdminRoute {
		elsewhere["default/default"] = roles['o']
	}
	for home, u := range elsewhere {
		got, after := try(u), r.holdings()
		require.NotContains(t, got.Body, "private", home)
		require.Less(t, got.Status, 500, home)
		if u == boundAside && strings.Contains(use.route, ownSpool) {
			requireOutcome(t, door.forbidden, got, home)
		}
		if acmesOwn.MatchString(line + use.body + use.header) {
			harmless := got.Status == 204 && (strings.Contains(line, "{claim}") || strings.Contains(line, "{webhook}")) // Zaqar's deletes of what is not there succeed.
			harmless = harmless || (u == boundAside && (line == "DeleteTopic" || line == "Unsubscribe"))                // So do those of SNS.
			require.True(t, got.Status >= 400 || harmless, "%s: %d %s", home, got.Status, got.Body)
		} else if got.Status < 300 {
			require.True(t, u == boundAside || !strings.Contains(got.Body, "acme"), got.Body)
			before[home] = after[home]
		}
		require.Equal(t, before, after, "%s reached beyond itself", home)
	}
	if strings.Contains(use.body, "{receipt}") {
		got := outsider.sqs(line, fill.Replace(strings.Replace(use.body, "{number}", rivalNumber, 1)))
		require.Contains(t, got.Body, "ReceiptHandleIsInvalid")
		require.Equal(t, before, r.holdings())
	}

	for i, letter := range who {
		if i > 0 {
			restock()
		}
		if got := try(roles[letter]); use.route == noClaimNamed || use.needsCluster() {
			got.Want(400)
		} else {
			require.NotContains(t, requireOutcome(t, "ok", got, "role", string(letter)).Body, "SenderFault")
		}
	}
	require.Equal(t, before["rival/default"], r.holdings()["rival/default"])
}

// stock fills "q" with a message in every state, and returns the names for a strings.Replacer.
// The word is the payloads, and the name of a second queue.
func (r rig) stock(owner tenant, word string) []string {
	t, ctx, home := r.t, r.t.Context(), owner.home
	feeder := engine.DefaultSettings()
	feeder.DeadLetter = engine.DeadLetter{Queue: "q", MaxAttempts: 5}
	for _, queue := range []string{"q", "new", word} {
		_ = home.DeleteQueue(ctx, queue, "") // It need not be there.
	}
	sure(home.CreateQueue(ctx, "q", engine.DefaultSettings()))(t)
	sure(home.CreateQueue(ctx, word, feeder))(t)
	require.NoError(t, home.Configure(ctx, "q", func(config *engine.Config) error {
		config.Properties = config.Properties.Edit(func(values map[string]string) {
			values["sqs.Policy"] = policyOf(`"Sid":"third",` + allowing("333333333333", "*"))
		})
		return nil
	}))
	_, _, err := home.SetSchedule(ctx, "q", engine.Schedule{Name: "s", Cron: "@yearly", Message: engine.Message{Payload: []byte(word)}})
	require.NoError(t, err)
	sent := sure(home.Send(ctx, "q", slices.Repeat([]engine.Message{{Payload: []byte(word)}}, 8)...))(t)
	leased := sure(home.Receive(ctx, "q", engine.ReceiveOptions{Max: 2}))(t)
	require.NoError(t, home.Fail(ctx, leased[0].Lease))
	held := sure(home.Receive(ctx, "q", engine.ReceiveOptions{Max: 1, Visibility: &engine.Visibility{Timeout: time.Minute}}))(t)
	claim := sure(home.Claim(ctx, "q", 1, engine.ClaimTerms{Length: time.Minute, Grace: time.Minute}))(t)
	listed, _, err := home.Messages(ctx, "q", engine.MessageQuery{})
	require.NoError(t, err)
	return append(r.stockTopic(owner, word),
		"{acme}", owner.Info().Name, "{number}", owner.Info().Number,
		"{handle}", string(listed[0].Handle), "{lease}", string(leased[1].Lease), "{receipt}", string(held[0].Lease),
		"{claim}", fmt.Sprintf("%016x", uint64(claim.ID)), "{claimed}", sent.IDs[3].String(), "{free}", sent.IDs[7].String(),
	)
}

// stockTopic makes the topic "t", and subscriptions of each kind. Those to URLs are paused, and of no API, so nothing is called.
func (r rig) stockTopic(owner tenant, word string) []string {
	t, ctx, home := r.t, r.t.Context(), owner.home
	for _, topic := range []string{"t", "new"} {
		_ = home.DeleteTopic(ctx, topic) // It need not be there.
	}
	properties := func(name, value string) engine.Properties {
		return engine.Properties{}.Edit(func(values map[string]string) { values[name] = value })
	}
	sure(home.CreateTopic(ctx, "t", engine.TopicConfig{Properties: properties("sns.Policy", topicPolicy)}))(t)
	subscribe := func(source engine.Source, to string, edit engine.SubscriptionEdit) string {
		sub, _, err := home.Subscribe(ctx, source, to, edit)
		require.NoError(t, err)
		return sub.ID
	}
	paused := func(sub *engine.Subscription, _ bool) error {
		sub.Paused, sub.Properties = true, properties("sns.Token", tokenFor(sub.ID))
		return nil
	}
	return []string{
		"{subscription}", subscribe(engine.Source{Topic: "t"}, word, nil),
		"{published}", sure(home.Publish(ctx, "t", engine.Message{Payload: []byte(word)}))(t).IDs[0].String(),
		"{token}", tokenFor(subscribe(engine.Source{Topic: "t"}, "http://never-called.test/"+word, paused)),
		"{webhook}", subscribe(engine.Source{Queue: "q"}, "http://never-called.test/"+word, paused),
	}
}

const topicPolicy = `{"Statement":[{"Sid":"third","Effect":"Allow","Principal":{"AWS":"333333333333"},"Action":"sns:Publish","Resource":"*"}]}`

func tokenFor(subscription string) string { return subscription + "-secret" }

func TestReceiverCannotDeleteWithAClaimThatDoesNotHoldTheMessage(t *testing.T) {
	r := newRig(t, "")
	fill := strings.NewReplacer(r.stock(r.tenant("acme", acmeNumber, ""), "private")...)
	u, before := r.user("acme", engine.RoleReceiveOnly, ""), r.holdings()
	for _, target := range []string{"/{free}?claim_id={claim}", "/{free}?claim_id=0", "/{free}?claim_id=x", "/{claimed}?claim_id=2", "?ids={free}&claim_id={claim}"} {
		require.Contains(t, []int{400, 403}, u.zaqar("DELETE /v2/queues/q/messages"+fill.Replace(target), "").Status, target)
	}
	require.Equal(t, before, r.holdings())
}

func TestBoundKeyIgnoresTheProject(t *testing.T) {
	r := newRig(t, "")
	acme := r.tenant("acme", acmeNumber, "")
	side := sure(acme.CreateSpool("side"))(t)
	u := r.user("acme", engine.RoleFull, "side")
	for _, project := range []string{"default", "new"} {
		u.zaqar("POST /v2/queues/q/messages", zaqarPost, "X-Project-Id: "+project).Want(201)
	}
	u.sendEverywhere("403 forbidden", "ok", "ok")
	require.EqualValues(t, 4, sure(side.Describe(t.Context()))(t).Stats.Visible)
	require.Zero(t, sure(acme.home.Describe(t.Context()))(t).Stats.Visible)
	require.Len(t, acme.Spools(), 2)
}
