package server_test

import (
	"regexp"
	"strings"
)

// Who may use a route, as letters: admin, full, worker, send-only, receive-only and
// read-only ("l", for looking) in the account, and the operator. The role metrics may use none.
const (
	anyRole   = "afwsrl"
	managers  = "af"
	senders   = "afws"
	receivers = "afwr"
	readers   = "afl"
	admins    = "ao"
	operator  = "o"
	strangers = "anyone"
)

// routeUse is a request that succeeds for those who may make it. In its route a *
// comes before each name, and {braces} stand for what belongs to the account acme.
type routeUse struct{ route, who, body, header string }

const (
	ownSpool  = "/v1/spools/*default"
	ownQueue  = ownSpool + "/queues/*q"
	ownTopic  = ownSpool + "/topics/*t"
	accounts  = "/admin/v1/accounts"
	sideSpool = accounts + "/*{acme}/spools/*side"

	byLease, byHandle = "Spooler-Lease: {lease}", "Spooler-Handle: {handle}"

	// resumePushes acts on a whole spool, so no key with patterns may use it.
	resumePushes = "POST " + ownSpool + "/pushes/resume"
	// stopRedrive needs a task to be running.
	stopRedrive = "DELETE " + ownQueue + "/redrive"
)

var nativeUses = []routeUse{
	{"GET " + ownSpool, anyRole, "", ""},
	{"GET " + ownSpool + "/queues", anyRole, "", ""},
	{"POST " + ownSpool + "/ack", receivers, "", byLease},
	{"POST " + ownSpool + "/nack", receivers, "", byLease},
	{"POST " + ownSpool + "/fail", receivers, "", byLease},
	{"POST " + ownSpool + "/release", receivers, "", byLease},
	{"POST " + ownSpool + "/renew", receivers, "", byLease},
	{"POST " + ownSpool + "/ack-batch", receivers, "{lease}", ""},
	{"POST " + ownSpool + "/ack-and-send", "afw", "a", byLease + "\nSpooler-Queue: q"},
	{"POST " + ownSpool + "/commit", receivers, `{"ack":["{lease}"]}`, ""},
	{"POST " + ownSpool + "/commit?", senders, `{"send":[{"queue":"q","body":"a"}]}`, ""},
	{"GET " + ownQueue + "/schedules", readers, "", ""},
	{"GET " + ownQueue + "/schedules/*s", readers, "", ""},
	{"PUT " + ownQueue + "/schedules/*s", managers, `{"cron":"@daily"}`, ""},
	{"DELETE " + ownQueue + "/schedules/*s", managers, "", ""},
	{"POST " + ownSpool + "/inspect", readers, "", byHandle},
	{"POST " + ownSpool + "/recover", managers, "", byHandle},
	{"POST " + ownSpool + "/discard", receivers, "", byLease},
	{"POST " + ownSpool + "/discard", managers, "", byHandle},
	{"GET " + ownQueue, anyRole, "", ""},
	{"PUT " + ownSpool + "/queues/*new", managers, "", ""},
	{"PATCH " + ownQueue, managers, `{"maxRetries":1}`, ""},
	{"DELETE " + ownQueue + "?mode=force", managers, "", ""},
	{"GET " + ownQueue + "/messages", readers, "", ""},
	{"POST " + ownQueue + "/send", senders, "a", ""},
	{"POST " + ownQueue + "/send-batch", senders, "a\nb", asLines},
	{"POST " + ownQueue + "/recv?waitSeconds=0", receivers, "", ""},
	{"POST " + ownQueue + "/recv-batch?waitSeconds=0", receivers, "", ""},
	{"GET " + ownQueue + "/messages/*{free}", readers, "", ""},
	{"POST " + ownQueue + "/search", readers, "", ""},
	{"GET " + ownQueue + "/export", readers, "", ""},
	{"GET " + ownQueue + "/import?bookmark=b", managers, "", ""},
	{"POST " + ownQueue + "/import", managers, `{"bookmark":"b","from":"","to":"1","messages":[{"body":"a"}]}`, ""},
	{"GET " + ownQueue + "/expiring?retentionSeconds=60", anyRole, "", ""},
	{"POST " + ownQueue + "/purge", managers, "", ""},
	{"GET " + ownQueue + "/errors", readers, "", ""},
	{"POST " + ownQueue + "/recover-failed", managers, "", ""},
	{"POST " + ownQueue + "/discard-failed", managers, "", ""},
	{"GET " + ownQueue + "/redrive", anyRole, "", ""},
	{"POST " + ownQueue + "/redrive", managers, "", ""},
	{stopRedrive, managers, "", ""},
	{"GET /v1/whoami", anyRole, "", ""},
	{"GET /v1/spools", anyRole, "", ""},

	{"GET " + ownQueue + "/tags", anyRole, "", ""},
	{"PATCH " + ownQueue + "/tags", managers, `{"tags":{"a":"b","c":null}}`, ""},
	{"GET " + ownQueue + "/policy", anyRole, "", ""},
	{"PUT " + ownQueue + "/policy", managers, `{"policy":""}`, ""},
	{"GET " + ownTopic + "/tags", anyRole, "", ""},
	{"PATCH " + ownTopic + "/tags", managers, `{"tags":{"a":"b","c":null}}`, ""},
	{"GET " + ownTopic + "/policy", anyRole, "", ""},
	{"PUT " + ownTopic + "/policy", managers, `{"policy":""}`, ""},
	{"POST " + ownTopic + "/try", anyRole, `{"body":"a","headers":{"a":"b"},"filter":{"a":["b"]}}`, ""},

	{"GET " + ownSpool + "/history", anyRole, "", ""},
	{"PATCH " + ownSpool + "/history", "a", `{"maxAgeSeconds":3600}`, ""},
	{"GET " + ownSpool + "/events?follow=false&from=oldest", readers, "", ""},
	{"GET " + ownQueue + "/messages/*{free}/history", readers, "", ""},
	{"GET " + ownQueue + "/purges", readers, "", ""},
	{"POST " + ownQueue + "/replay", managers, `{"from":"2030-01-01T00:00:00Z"}`, ""},

	{"GET " + ownSpool + "/topics", anyRole, "", ""},
	{"GET " + ownTopic, anyRole, "", ""},
	{"PUT " + ownSpool + "/topics/*new", managers, `{"fifo":true}`, ""},
	{"PATCH " + ownTopic, managers, `{"maxMessageBytes":2048}`, ""},
	{"DELETE " + ownTopic, managers, "", ""},
	{"POST " + ownTopic + "/publish", senders, "a", ""},
	{"POST " + ownTopic + "/publish-batch", senders, "a\nb", asLines},
	{"POST " + ownSpool + "/commit?", senders, `{"send":[{"topic":"t","body":"a"}]}`, ""},
	{"GET " + ownTopic + "/messages/*{published}/history", readers, "", ""},
	{"GET " + ownTopic + "/subscriptions", anyRole, "", ""},
	{"GET " + ownTopic + "/subscriptions/*private", anyRole, "", ""},
	{"PUT " + ownTopic + "/subscriptions/*q", managers, `{"filter":{"a":["b"]}}`, ""},
	{"DELETE " + ownTopic + "/subscriptions/*private", managers, "", ""},
	{"POST " + ownTopic + "/subscriptions/*private/replay", managers, `{"dryRun":true}`, ""},
	{"GET " + ownSpool + "/pushes", anyRole, "", ""},
	{resumePushes, managers, "", ""},

	{"GET /admin/v1/audit", admins, "", ""},
	{"GET " + accounts, admins, "", ""},
	{"GET " + accounts + "/*{acme}", admins, "", ""},
	{"PUT " + accounts + "/*{acme}2", operator, "", ""},
	{"PATCH " + accounts + "/*{acme}", operator, `{"plan":"business"}`, ""},
	{"DELETE " + accounts + "/*{acme}?mode=force", operator, "", ""},
	{"GET " + accounts + "/*{acme}/spools", admins, "", ""},
	{"PUT " + accounts + "/*{acme}/spools/*new", admins, "", ""},
	{"DELETE " + accounts + "/*{acme}/spools/*side?mode=force", admins, "", ""},
	{"GET " + sideSpool + "/replicas", admins, "", ""},
	{"PATCH " + sideSpool + "/replicas", admins, `{"replicas":1}`, ""},
	{"POST " + sideSpool + "/scrub?mode=force", admins, "", ""},
	{"POST " + sideSpool + "/apply", admins, `{"queues":[{"name":"made","tags":{"a":"b"}}],"topics":[{"name":"made","subscriptions":{"made":{}}}]}`, ""},
	{"POST " + sideSpool + "/primary", operator, `{"node":"n2"}`, ""},
	{"POST " + sideSpool + "/rescue", operator, `{"node":"n2"}`, ""},
	{"GET /admin/v1/log/*0", operator, "", ""},
	{"GET /admin/v1/follower", operator, "", ""},
	{"GET /admin/v1/encryption", operator, "", ""},
	{"GET /admin/v1/clock", operator, "", ""},
	{"POST /admin/v1/clock/confirm", operator, `{"time":"2030-01-01T00:00:00Z"}`, ""},
	{"GET /admin/v1/cluster", operator, "", ""},
	{"PUT /admin/v1/cluster/nodes/*n2", operator, `{"address":"127.0.0.1:1"}`, ""},
	{"DELETE /admin/v1/cluster/nodes/*n2", operator, "", ""},
	{"GET " + accounts + "/*{acme}/keys", admins, "", ""},
	{"POST " + accounts + "/*{acme}/keys", admins, `{"role":"admin"}`, ""},
	{"DELETE " + accounts + "/*{acme}/keys/*{key}", admins, "", ""},
}

// usesHistory finds the routes that need real files.
var usesHistory = regexp.MustCompile(`/(history|events|purges|replay)\b`)

// needsCluster reports whether a lone node can only tell the caller that it is one.
func (use routeUse) needsCluster() bool {
	return strings.Contains(use.route+use.body, "n2") || strings.HasSuffix(use.route, "/follower")
}

// zaqarUses hold for every version that has the route, unless they name one.
var zaqarUses = []routeUse{
	{"GET ", anyRole, "", ""},
	{"GET /health", strangers, "", ""},
	{"HEAD /health", strangers, "", ""},
	{"GET /ping", strangers, "", ""},
	{"HEAD /ping", strangers, "", ""},
	{"GET /queues", anyRole, "", ""},
	{"GET /queues/*q", anyRole, "", ""},
	{"HEAD /queues/*q", anyRole, "", ""},
	{"PUT /queues/*q", anyRole, "", ""},
	{"PUT /queues/*new", managers, "", ""},
	{"PATCH /queues/*q", managers, `[{"op":"add","path":"/metadata/a","value":1}]`, "Content-Type: application/openstack-messaging-v2.0-json-patch"},
	{"DELETE /queues/*q", managers, "", ""},
	{"GET /queues/*q/metadata", anyRole, "", ""},
	{"PUT /queues/*q/metadata", managers, `{"a":1}`, ""},
	{"GET /queues/*q/stats", anyRole, "", ""},
	{"POST /queues/*q/purge", managers, "", ""},
	{"POST /queues/*q/share", anyRole, "", ""},
	{"GET /queues/*q/subscriptions", anyRole, "", ""},
	{"POST /queues/*q/subscriptions", managers, `{"subscriber":"http://never-called.test/new"}`, ""},
	{"GET /queues/*q/subscriptions/*{webhook}", anyRole, "", ""},
	{"PATCH /queues/*q/subscriptions/*{webhook}", managers, `{"ttl":90}`, ""},
	{"DELETE /queues/*q/subscriptions/*{webhook}", managers, "", ""},
	{"PUT /queues/*q/subscriptions/*{webhook}/confirm", managers, `{"confirmed":true}`, ""},
	{"POST /v1/queues/*q/messages", senders, `[{"ttl":60,"body":1}]`, ""},
	{"POST /v1.1/queues/*q/messages", senders, zaqarPost, ""},
	{"POST /v2/queues/*q/messages", senders, zaqarPost, ""},
	{"POST /v2/queues/*new/messages", managers, zaqarPost, ""},
	{"GET /queues/*q/messages", readers, "", ""},
	{"DELETE /queues/*q/messages?ids={free}", managers, "", ""},
	{"DELETE /v2/queues/*q/messages?pop=1", receivers, "", ""},
	{"GET /queues/*q/messages/*{free}", readers, "", ""},
	{"DELETE /queues/*q/messages/*{free}", managers, "", ""},
	{"DELETE /queues/*q/messages/*{claimed}?claim_id={claim}", receivers, "", ""},
	{"POST /queues/*q/claims", receivers, `{"ttl":60,"grace":60}`, ""},
	{noClaimNamed, receivers, `{"ttl":60}`, ""},
	{"GET /queues/*q/claims/*{claim}", receivers, "", ""},
	{"PATCH /queues/*q/claims/*{claim}", receivers, `{"ttl":90}`, ""},
	{"DELETE /queues/*q/claims/*{claim}", receivers, "", ""},
}

// noClaimNamed is the one route that can only tell its caller off.
const noClaimNamed = "PATCH /queues/*q/claims"

const (
	byURL     = `"QueueUrl":"http://bobbin.test/{number}/q"`
	byReceipt = `"ReceiptHandle":"{receipt}","VisibilityTimeout":5`
	arnPrefix = `"arn:aws:sqs:us-east-1:{number}:`
)

var sqsUses = []routeUse{
	{"CreateQueue", managers, `"QueueName":"new"`, ""},
	{"GetQueueUrl", anyRole, `"QueueName":"q","QueueOwnerAWSAccountId":"{number}"`, ""},
	{"ListQueues", anyRole, "", ""},
	{"DeleteQueue", managers, byURL, ""},
	{"PurgeQueue", managers, byURL, ""},
	{"GetQueueAttributes", anyRole, byURL + `,"AttributeNames":["All"]`, ""},
	{"SetQueueAttributes", managers, byURL + `,"Attributes":{"DelaySeconds":"1"}`, ""},
	{"TagQueue", managers, byURL + `,"Tags":{"a":"b"}`, ""},
	{"UntagQueue", managers, byURL + `,"TagKeys":["a"]`, ""},
	{"ListQueueTags", anyRole, byURL, ""},
	{"AddPermission", managers, byURL + `,"Label":"new","AWSAccountIds":["` + rivalNumber + `"],"Actions":["*"]`, ""},
	{"RemovePermission", managers, byURL + `,"Label":"third"`, ""},
	{"SendMessage", senders, byURL + `,"MessageBody":"a"`, ""},
	{"SendMessageBatch", senders, byURL + `,"Entries":[{"Id":"a","MessageBody":"a"}]`, ""},
	{"ReceiveMessage", receivers, byURL, ""},
	{"DeleteMessage", receivers, byURL + "," + byReceipt, ""},
	{"DeleteMessageBatch", receivers, byURL + `,"Entries":[{"Id":"a",` + byReceipt + `}]`, ""},
	{"ChangeMessageVisibility", receivers, byURL + "," + byReceipt, ""},
	{"ChangeMessageVisibilityBatch", receivers, byURL + `,"Entries":[{"Id":"a",` + byReceipt + `}]`, ""},
	{"ListDeadLetterSourceQueues", anyRole, byURL, ""},
	{"StartMessageMoveTask", managers, `"SourceArn":` + arnPrefix + `q","DestinationArn":` + arnPrefix + `private"`, ""},
	{"ListMessageMoveTasks", anyRole, `"SourceArn":` + arnPrefix + `q"`, ""},
	{"CancelMessageMoveTask", managers, `"TaskHandle":"{task}"`, ""},
}

const (
	topicARN       = "arn:aws:sns:us-east-1:{number}:t"
	byTopic        = "TopicArn=" + topicARN
	byResource     = "ResourceArn=" + topicARN
	bySubscription = "SubscriptionArn=" + topicARN + ":{subscription}"
)

var snsUses = []routeUse{
	{"CreateTopic", managers, "Name=new", ""},
	{"DeleteTopic", managers, byTopic, ""},
	{"ListTopics", anyRole, "", ""},
	{"GetTopicAttributes", anyRole, byTopic, ""},
	{"SetTopicAttributes", managers, byTopic + "&AttributeName=DisplayName&AttributeValue=a", ""},
	{"TagResource", managers, byResource + "&Tags.member.1.Key=a&Tags.member.1.Value=b", ""},
	{"UntagResource", managers, byResource + "&TagKeys.member.1=a", ""},
	{"ListTagsForResource", anyRole, byResource, ""},
	{"AddPermission", managers, byTopic + "&Label=new&AWSAccountId.member.1=" + rivalNumber + "&ActionName.member.1=Publish", ""},
	{"RemovePermission", managers, byTopic + "&Label=third", ""},
	{"Subscribe", managers, byTopic + "&Protocol=sqs&Endpoint=arn:aws:sqs:us-east-1:{number}:q", ""},
	{"ConfirmSubscription", managers, byTopic + "&Token={token}&AuthenticateOnUnsubscribe=true", ""},
	{"Unsubscribe", managers, bySubscription, ""},
	{"GetSubscriptionAttributes", anyRole, bySubscription, ""},
	{"SetSubscriptionAttributes", managers, bySubscription + "&AttributeName=RawMessageDelivery&AttributeValue=true", ""},
	{"ListSubscriptions", anyRole, "", ""},
	{"ListSubscriptionsByTopic", anyRole, byTopic, ""},
	{"Publish", senders, byTopic + "&Message=a", ""},
	{"PublishBatch", senders, byTopic + "&PublishBatchRequestEntries.member.1.Id=a&PublishBatchRequestEntries.member.1.Message=a", ""},
}

// asLinks are the actions that a receiver may call unsigned, with how each refuses one who has only guessed.
var asLinks = map[string]string{"ConfirmSubscription": "400 InvalidParameter", "Unsubscribe": "403 AuthorizationError"}
