"""How the main languages show that a clause asks for nothing now.

Each pattern is searched in a clause's folded words, with single spaces between them. An apostrophe
counts as a space, so "don't" is `don t`, and `_` stands for a word that the call has copied. The
line breaks in a pattern mean nothing. A phrase is listed only if a plain command hardly has it.
"""

import functools
import re
from typing import Final, NamedTuple


class Phrasing(NamedTuple):
    opener: str = ""
    """Leads up to a command's verb, or stands alone, as in "okay, could you please"."""
    refused: str = ""
    """As in "do not unlock it"."""
    declined: str = ""
    """As in "no music", which does ask for something to be stopped."""
    asked: str = ""
    """A question."""
    told: str = ""
    """A report of the past, or of what someone else says."""
    undone: str = ""
    """Asks to reverse something, as in "cancel the order"."""
    retracted: str = ""
    """Takes the whole request back, if it stands at the end."""
    governing: str = ""
    """A question or a report whose next verb looks like a command: "did you wash and dry it"."""
    deferred: str = ""
    """Puts the command off. Dates and times are not listed, since `values` finds them."""
    conditional: str = ""
    idiom: str = ""
    """Looks like one of the above, as "don't forget" does, and is skipped."""


_PHRASINGS: Final = {
    "en": Phrasing(
        opener="""hey|hi|ok|okay|so|well|right|oh|u[hm]+|erm?|now|just|please|kindly|also|quick
            |thanks|thank you|yes|go ahead|let s|(?:can|could|would|will) (?:you|we)""",
        refused="""(?<!\\bi )(?<!\\bwe )(?<!\\bthey )(?:don ?t|do not)
            (?! (?:want|need|have(?! to)|know|think|like|see))|(?:^|you |must )never
            |don t think you
            |(?:must|should) ?n ?o?t|(?:you|^) ?need ?n ?o?t|(?:is|are) not to|not allowed
            |forbid|(?:rather|sooner|prefer|that) (?:you|we) (?:didn ?t|did not|not)|not asking
            |not yet|(?:rather|prefer|better|best|let s|you|please|try|mind|careful) not
            |not necessary|^not(?! so| too| that)
            |no (?:need|reason|point|way|account|means|circumstances?)|refrain from|hold off
            |^avoid|leave .*(?:alone|be$|(?:as|how|where) (?:it is|they are))
            |(?:leave|keep) .*(?:as is|untouched|unchanged)""",
        declined="""(?:don ?t|do not|won ?t(?: be)?|no longer) (?:want|need)\\w*|do without
            |no more|^no \\w+""",
        asked="""^(?:who|whose|why|when (?:did|does|do|is|was|will)|where|which|what|whats|how
            |is|isn t|are|aren t|was|were|does|doesn t|did|didn t|has|hasn t|am i|will (?:the|my
            |it)|(?:have|do) (?:i|we|you|they)|(?:should|shall) i|do the)|whether
            |(?:know|check|tell me|see|wonder\\w*) (?:if|how|why|who|what|when)""",
        told="""says|said|told|tells|telling|asked|mentioned|reckons|suggest(?:s|ed)
            |recommend(?:s|ed)|claims|insists|according to|keeps (?:saying|asking)|was \\w+ing
            |yesterday|ago|earlier|last (?:night|week|month|year|time|summer|winter)|used to
            |(?:i|we|he|she|they|someone|somebody|you)(?: ve| have| had| has| just| already)*
            (?: (?!need)\\w{2,}ed| (?:put|set|sent|made|left|shut|ran|rang|took|bought|got|did))
            |(?:i|we|he|she|they) (?:drove|paid|went)|was|were""",
        undone="""cancel\\w*|delete|remove|undo|scrap|scratch|strike|erase|abort|unsend|revert
            |recall|retract|withdraw|get rid of|call off|forget
            |(?:take|cross|knock) .+ (?:off|out of)(?: the| my| our)|take back""",
        retracted="""never ?mind(?: that)?|(?<!\\bt )(?<!not )(?<!never )(?<!\\bi )(?<!\\bwe )
            (?<!ll )(?<!\\bto )(?<!might )(?<!and )
            (?:scratch that|forget (?:about )?(?:it|that))|no wait|wait no|actually no
            |(?:no|actually|wait) (?:don ?t|do not)""",
        governing="""(?:did|didn t|does|doesn t|(?:do|should|shall) i) \\w+
            |(?:said|told \\w+|asked \\w+|used|going) to""",
        deferred="""later|afterwards|overnight|tonight|when|whenever
            |once (?:i|we|you|it|the|he|she|they|my|every\\w+)|as soon as|the moment|after
            |before|every (?:day|morning|evening|night)
            |in (?:a (?:bit|while|moment)|the (?:morning|afternoon|evening))|wait (?:till|until)
            |at (?:sunset|sunrise|dusk|dawn|bedtime)|this (?:evening|afternoon|weekend)""",
        conditional="""if|unless|provided|providing|assuming|in case|(?:as|so) long as|depending
            |should (?:it|the|any\\w+|there)|in the event|on condition""",
        idiom="""(?:don ?t|do not|never) (?:forget|hesitate|wait|worry|mind|just)
            |(?:what|how) about|why (?:don t you|don t we|not)|(?:is|would) it (?:be )?possible
            |do you (?:think|mind)|are you able|what (?:i|we) (?:need|want|d like)(?: is)?
            |after (?:all|that|this)|even if|before i forget|if possible
            |if you (?:d|could|can|will|(?:don t|wouldn t) mind|would|please|paid|\\w+ed)
            |if (?:that|it) s (?:ok\\w*|all ?right|not too much)
            |(?:was )?wonder\\w* if (?:you|we)|when(?:ever)? you (?:can|re ready|get a \\w+)
            |i (?:said|asked you|told you|m telling you)|(?:i|we) (?:was|were) hoping|got to
            |before$|^no no|^no(?= (?:i|make|set|turn|the|wait|sorry|actually))""",
    ),
    "de": Phrasing(
        opener="hallo|hey|ok|okay|also|so|ahm?|bitte|jetzt|danke|(?:kannst|konntest|wurdest) du",
        refused="""nicht|nie|niemals|keinesfalls|keinen (?:fall|umstanden)|wehe|untersteh
            |finger weg|in ruhe""",
        declined="kein|keine[nr]?",
        asked="""^(?:wer|wann|warum|wieso|weshalb|wo|wie|was|welche[rsn]?|ist|sind|war|hast|hat
            |haben|hab ich|habe ich|lauft|steht)|ob""",
        told="""sagte?|gesagt|meinte?|schreibt|laut (?:der|dem)|angeblich|gestern|vorhin|fruher
            |wurde(?! gern)|war|waren|hatten?(?! (?:ich )?gern)
            |(?:habe?|hat|haben) .*\\w*ge\\w{3,}(?:t|en)$|letzte[ns]? (?:woche|nacht|monat|jahr)""",
        undone="""losch\\w*|stornier\\w*|entfern\\w*|streich\\w*|ruckgangig|abbrechen
            |(?:brich|sag) .+ ab$|(?:nimm|nehmen) .+ (?:von der|zuruck)|kann weg""",
        retracted="vergiss (?:es|das)|(?:doch|lieber) nicht|nein warte",
        deferred="spater|nachher|sobald|nach de[mr]|bevor|nachdem|heute (?:abend|nacht)",
        conditional="wenn|falls|sofern|^sollte|vorausgesetzt|es sei denn",
        idiom="""vergiss nicht|nicht vergessen|wie war(?: s|e es)|bevor ich es vergesse
            |wenn (?:du|sie)(?= .*(?:kannst|magst|wurde\\w+|konnte\\w+))|wenn (?:s geht|moglich)
            |nicht(?= mal| so| zu (?:laut|hell|warm))
            |ich (?:kann|seh|sehe|hor|hore|finde|habe?) \\w* ?(?:nicht|keine?n?)""",
    ),
    "fr": Phrasing(
        refused="^(?:\\w+ )?(?:ne|n) .*(?:pas|jamais|rien|plus)|^\\w+ pas|ne pas|inutile|evite",
        declined="^pas de|veux pas",
        asked="^(?:qui|pourquoi|comment|combien|quel|quelle|est ce que (?:la|le|les|l|j))",
        told="a dit|dit (?:de|d|qu)|d apres|hier|(?:j ai|on a) (?:deja )?\\w{3,}(?:e|is|ert|eint)",
        undone="annule\\w*|supprime\\w*|efface\\w*|enleve\\w*|retire\\w*",
        retracted="laisse tomber|oublie ca|en fait non",
        deferred="plus tard|tout a l heure|des que|quand|lorsque|apres|ce soir|cette nuit",
        conditional="si|s il|au cas ou|a moins|a condition",
        idiom="""n oublie[sz]? pas|s il (?:te|vous) plait|si (?:possible|tu peux)
            |^(?:je|j) (?:ne|n)(?! veux)|j ai (?:besoin|envie|oublie)|^si tu \\w+ais""",
    ),
    "es": Phrasing(
        refused="no(?: \\w+)? \\w+(?:as|es)|^(?:nunca|jamas|ni se)|no hace falta|evita",
        declined="no quiero|nada de",
        asked="^(?:quien|por que|como|cuanto|cuanta|cual|donde|esta|estan)",
        told="dijo|dice|segun|ayer|anoche",
        undone="cancela\\w*|anula\\w*|borra\\w*|elimina\\w*|deshaz",
        retracted="olvidalo|mejor no",
        deferred="mas tarde|en cuanto|cuando|despues de|una vez que|esta noche",
        conditional="si \\w+|en caso de|a menos que|siempre que",
        idiom="""no (?:te )?olvides|por que no|si (?:puedes|es posible)|tal si
            |^no (?:veo|puedo|oigo)""",
    ),
    "it": Phrasing(
        refused="^(?:per favore )?non (?:\\w+ )?\\w+re|mai|non serve|evita",
        declined="non voglio|niente",
        asked="^(?:chi|perche|come|quanto|quale|dove)",
        told="ha detto|dice|ieri|ho gia",
        undone="annulla|cancella|elimina|rimuovi",
        retracted="lascia (?:stare|perdere)|anzi no",
        deferred="piu tardi|appena|quando|dopo|stasera|stanotte",
        conditional="se|nel caso|a meno che",
        idiom="non dimenticare|perche non|se (?:puoi|possibile|non ti)",
    ),
    "pt": Phrasing(
        refused="^(?:por favor )?(?:nao|nunca|jamais)|nao precisa|evit[ae]",
        asked="^(?:quem|por que|como|quanto|qual|onde)",
        told="disse|diz|ontem",
        undone="cancel\\w+|remov\\w+|exclu\\w+|desfa\\w+",
        retracted="deixa pra la|melhor nao",
        deferred="mais tarde|assim que|quando|depois d[aeo]|hoje a noite",
        conditional="^se|so se|caso|a menos que",
        idiom="""nao (?:se )?esquec\\w+|por que nao|se (?:puder|possivel)
            |^nao (?:vejo|consigo|estou)""",
    ),
    "nl": Phrasing(
        refused="niet|nooit",
        declined="geen",
        asked="^(?:wie|waarom|hoe|wat|waar|welke|is|zijn|staat|heb je|heb ik)",
        told="zei|zegt|volgens|gisteren",
        undone="annuleer|verwijder|wis|schrap",
        retracted="laat maar|toch niet",
        deferred="later|straks|zodra|nadat|vanavond|vannacht",
        conditional="als|indien|mits|tenzij",
        idiom="""vergeet niet|niet vergeten|als (?:je|het kan)|heeft niet
            |ik (?!wil)\\w+ \\w* ?(?:niet|geen)""",
    ),
    "zh": Phrasing(
        refused="不 要|不 用|不 必|不 许|不 准|请 勿|(?<![特分识级区类性告] )别",
        asked="^(?:谁|为 什 么|怎 么)|是 不 是|^(?!.*[把帮]).*[了着] 吗|了 没",
        told="昨 天|刚 才|已 经|[他她] 说",
        undone="取 消|删 除|删 掉|撤 销|撤 回",
        retracted="算 了(?: 吧)?",
        deferred="待 会|等 会|以 后|之 后|的 时 候",
        conditional="如 果|要 是|假 如|万 一|除 非",
        idiom="别 忘|不 要 忘|要 是 能",
    ),
}


@functools.lru_cache(256)
def pattern(kind: str, languages: tuple[str, ...]) -> re.Pattern[str]:
    """For one of `Phrasing`'s fields, in any of the languages. It matches whole words."""
    own = (getattr(_PHRASINGS.get(tag, Phrasing()), kind) for tag in languages)
    either = re.sub(r"\n *", "", "|".join(filter(None, own)))
    return re.compile(rf"\b(?:{either or '(?!)'})\b")
