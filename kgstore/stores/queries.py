"""The Cypher that both stores run. Rules are rendered in `kgstore.rules.cypher` and `counting`."""

from kgstore.rules.cypher import SEEMS_TO

FORMAT = 2
"""Of the nodes in a store. Format 1 records no number, and `migration` converts it."""

# The Workspace node. Every write starts by locking it, so writers take turns. A `title` is only Browser's caption.
STATE = "MATCH (w:Workspace {lacq_key: $workspace}) RETURN w.version, w.known, w.loads, w.untidy"
LOCK = f"""
MERGE (w:Workspace {{lacq_key: $workspace}})
ON CREATE SET w.workspace = $workspace, w.version = 'empty', w.known = 'null', w.loads = 0, w.answers = 0,
    w.untidy = false, w.title = 'lacq', w.moved = false, w.format = {FORMAT}
SET w.workspace = $workspace
RETURN w.moved"""
MARK_MOVED = "MATCH (w:Workspace {lacq_key: $workspace}) SET w.moved = true"
SET_VERSION = "MATCH (w:Workspace {lacq_key: $workspace}) SET w.version = $version, w.known = $known"

# A load that takes many transactions stays out of sight until the count of loads reaches its number.
VISIBLE = "i.since <= $loads AND (i.until IS NULL OR i.until > $loads)"
IN_PART = "i.objects % $parts = $part"  # splits the images about evenly
IS_CROWDED, IS_SPARSE = "i.objects > $crowded", "i.objects <= $crowded"
IMAGES = f"MATCH (i:Image {{workspace: $workspace}}) WHERE {VISIBLE}"
COUNTS = f"{IMAGES} RETURN count(*), sum(i.objects), sum(i.relations)"
MOST_OBJECTS = f"{IMAGES} RETURN max(i.objects)"
NAMES = f"{IMAGES} MATCH (o:Object)-[:IN_IMAGE]->(i) WHERE o.name IS NOT NULL RETURN DISTINCT o.name"

ADD_CLASSES = """
UNWIND $names AS name
MERGE (c:Class {lacq_key: $workspace + ':' + name})
ON CREATE SET c.workspace = $workspace, c.name = name"""
_CLASS = "MATCH (c:Class {lacq_key: $workspace + ':' + $name})"
IDLE_CLASSES = """
MATCH (c:Class {workspace: $workspace})
WHERE c.lesson IS NULL AND c.fingerprint IS NULL AND NOT EXISTS { MATCH (c)<-[:DEFINES|USES|ABOUT|RESEMBLES]-() }
RETURN c.name"""
DELETE_CLASSES = "UNWIND $names AS name MATCH (c:Class {lacq_key: $workspace + ':' + name}) DETACH DELETE c"

CLASS_SPECS = "MATCH (c:Class {workspace: $workspace}) WHERE c.lesson IS NOT NULL RETURN c.lesson"
PUT_CLASS_SPEC = f"{_CLASS} SET c.lesson = $lesson, c.simulated = $simulated"
FORGET_CLASS_SPEC = f"{_CLASS} SET c.lesson = NULL, c.simulated = NULL, c.fingerprint = NULL, c.arity = NULL"

_ANSWER = """a.target, a.kind, a.subject, a.text, a.value, a.low, a.high, a.`by`, a.source, a.`at`, a.seconds,
    a.number, a.withdrawn, a.replaces"""
ANSWERS = f"MATCH (a:Answer {{workspace: $workspace}}) WHERE a.number > $after RETURN {_ANSWER} ORDER BY a.number"
WITHDRAWN_COUNT = "MATCH (a:Answer {workspace: $workspace, withdrawn: true}) RETURN count(a)"
ANY_ANSWER = "MATCH (a:Answer) RETURN a.number LIMIT 1"
ANSWER_NUMBER = "MATCH (a:Answer {lacq_key: $key}) RETURN a.number"
TAKE_NUMBERS = "MATCH (w:Workspace {lacq_key: $workspace}) SET w.answers = w.answers + $count RETURN w.answers"
ADD_ANSWERS = """
UNWIND $rows AS r
CREATE (:Answer {lacq_key: r.key, workspace: $workspace, title: r.value, target: r.target, kind: r.kind,
    subject: r.subject, text: r.text, value: r.value, low: r.low, high: r.high, `by`: r.who, source: r.source,
    `at`: r.moment, seconds: r.seconds, number: r.number, withdrawn: r.withdrawn, replaces: r.replaces})"""
LINK_ANSWER_TO_RULE = "MATCH (a:Answer {lacq_key: $key}), (r:Rule {lacq_key: $rule}) CREATE (a)-[:ANSWERS]->(r)"
LINK_ANSWERS_TO_CLASS = f"""
UNWIND $keys AS key MATCH (a:Answer {{lacq_key: key}}) WITH a {_CLASS} CREATE (a)-[:ABOUT]->(c)"""
SUPERSEDE = """
MATCH (a:Answer {workspace: $workspace, target: $target, kind: $kind, `by`: $who, source: $source, withdrawn: false})
WHERE a.subject = $subject SET a.withdrawn = true"""
WITHDRAW = "MATCH (a:Answer {workspace: $workspace, number: $number}) SET a.withdrawn = true RETURN a.target"
WITHDRAW_MANY = """
MATCH (a:Answer {workspace: $workspace}) WHERE a.number IN $numbers SET a.withdrawn = true RETURN a.target"""
OBJECT_ANSWERS = "MATCH (a:Answer {workspace: $workspace, kind: 'object'}) RETURN a.number, a.subject"
SET_SUBJECT = "MATCH (a:Answer {workspace: $workspace, number: $number}) SET a.subject = $subject"
WITHDRAW_ALL = "MATCH (a:Answer {workspace: $workspace, target: $name}) SET a.withdrawn = true"
WITHDRAW_SYNTHETIC = (
    "MATCH (a:Answer {workspace: $workspace, target: $name, source: 'synthetic'}) SET a.withdrawn = true"
)

# A rule has a rank while it is part of a published outcome. It DEFINES its class while it is in force.
_RULE = "r.text, r.question, r.coverage, r.precision"
_ASKED = "EXISTS { MATCH (a:Answer)-[:ANSWERS]->(r) WHERE NOT a.withdrawn }"
RULES = f"""
MATCH (r:Rule {{workspace: $workspace}})-[:DEFINES]->(:Class) RETURN {_RULE} ORDER BY r.head, r.rank, r.text"""
ASKED_RULES = f"MATCH (a:Answer {{workspace: $workspace}})-[:ANSWERS]->(r:Rule) RETURN a.number, {_RULE}"
RANKED_RULES = f"{_CLASS} MATCH (r:Rule)-[:DEFINES]->(c) WHERE r.rank IS NOT NULL RETURN {_RULE} ORDER BY r.rank"
PUT_RULE = """
MERGE (r:Rule {lacq_key: $rule})
ON CREATE SET r.workspace = $workspace, r.title = $title, r.text = $text, r.head = $name
WITH r WHERE r.rank IS NULL
SET r.question = $question, r.coverage = $coverage, r.precision = $precision, r.rank = $rank"""
SET_COVERAGE = "MATCH (r:Rule {workspace: $workspace, text: $text}) SET r.coverage = $coverage"
LINK_DEFINES = f"{_CLASS} MATCH (r:Rule {{lacq_key: $rule}}) MERGE (r)-[:DEFINES]->(c)"
LINK_USES = f"{_CLASS} MATCH (r:Rule {{lacq_key: $rule}}) MERGE (r)-[:USES]->(c)"
LINK_USES_RELATIONS = """
MATCH (c:Class {workspace: $workspace, arity: 2}), (r:Rule {lacq_key: $rule}) WHERE c.name IN $names
MERGE (r)-[:USES]->(c)"""
UNRANK_RULES = f"{_CLASS} MATCH (r:Rule)-[:DEFINES]->(c) WHERE r.rank IS NOT NULL SET r.rank = NULL, r.precision = NULL"
RETIRE_RULES = f"{_CLASS} MATCH (r:Rule)-[d:DEFINES]->(c) WHERE r.rank IS NULL AND NOT {_ASKED} DELETE d"
DELETE_RULES = """
MATCH (r:Rule {workspace: $workspace, head: $name})
WHERE r.rank IS NULL AND NOT EXISTS { MATCH (:Answer)-[:ANSWERS]->(r) }
DETACH DELETE r"""

PUBLISHED = """
MATCH (c:Class {workspace: $workspace}) WHERE c.fingerprint IS NOT NULL
RETURN c.name, c.fingerprint, c.arity, c.simulated"""
FINGERPRINT = f"{_CLASS} WHERE c.fingerprint IS NOT NULL RETURN c.fingerprint, c.arity"
SET_FINGERPRINT = f"{_CLASS} SET c.fingerprint = $fingerprint, c.arity = $arity"
_LABEL_EDGES = {
    1: f"{_CLASS} MATCH (o:Object)-[l:LABELLED]->(c)",
    2: "MATCH (o:Object)-[l:LEARNED {name: $name}]->(other:Object) WHERE o.workspace = $workspace",
}
LABELS = {
    1: f"{_LABEL_EDGES[1]} RETURN o.id, NULL, l.probability, l.source",
    2: f"{_LABEL_EDGES[2]} RETURN o.id, other.id, l.probability, l.source",
}
DELETE_LABELS = {arity: f"{edges} DELETE l" for arity, edges in _LABEL_EDGES.items()}
RESEMBLES = f"{_CLASS} MATCH (c)-[s:RESEMBLES]->(other:Class) RETURN other.name, s.similarity ORDER BY s.rank"
DELETE_RESEMBLES = f"{_CLASS} MATCH (c)-[s:RESEMBLES]->(:Class) DELETE s"
ADD_RESEMBLES = f"""{_CLASS} MATCH (other:Class {{lacq_key: $workspace + ':' + $other}})
CREATE (c)-[:RESEMBLES {{similarity: $similarity, rank: $rank}}]->(other)"""

# A look is stored once a rule mentions it.
_LOOK = "(k:Look {lacq_key: $workspace + ':' + $name})"
MATCH_LOOK = f"MATCH {_LOOK}"
LOOK_VERSION = f"{MATCH_LOOK} RETURN k.version"
PUT_LOOK = f"MERGE {_LOOK} SET k.workspace = $workspace, k.name = $name, k.version = $version"
CLEAR_LOOK = f"MATCH (:Object)-[s:{SEEMS_TO}]->{_LOOK} DELETE s"
