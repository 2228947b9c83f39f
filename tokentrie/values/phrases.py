"""The words that CLDR lacks.

An entry is `role=value: phrase phrase;`, with `_` for a space and one of `(a|b)` for each spelling.
docs/reference/values.md lists the roles.
"""

from typing import Final

EVERY_LANGUAGE: Final = """
comma: , \uff0c; dash: - ~; slash: /; colon: : \uff1a; tick: '; minus: \u2212; positive: +;
until: - ~; stop: . ! ? \u3002 \u0964; measure: % ° kg km cm mm ml g l oz lb lbs; iso: t;
zone=0: utc gmt z; symbol: usd eur gbp jpy cny rmb inr chf cad aud nzd brl mxn sek nok dkk pln krw
rs (us|r|a|c|hk|nz)$ $us; short=1000: k; short=1000000: m mn mio mln;
short=1000000000: b bn mrd mld; letter=1: s; letter=60: m; letter=3600: h; unit=60: min mins;
unit=1: sec secs; unit=3600: hr hrs; meridiem=0: am a.m a.m. a_m; meridiem=12: pm p.m p.m. p_m;
cents=100: ¢
"""

BY_LANGUAGE: Final = {
    "en": """
feast: weekend(|s) weekday(|s) (christmas|xmas|new_year(|s|_s))(|_eve|_day) thanksgiving
easter halloween; short=1000000: mm mil mill; short=1000000000: bil; short=1000000000000: t tn;
measure: t; scale: mil mill bil thou (|ga|ba)zillion (hundred|thousand|billion)s; less: less;
also: plus; own: my our your his her their; zoned: time; zone: (e|c|p)t ae(s|d)t;
other: (local|my|our|any|some|same|what|start|end|arrival|departure)_time;
numeral=0: nought; numeral=-12: dozen; numeral=-100000: lakh(|s); numeral=-10000000: crore(|s);
numeral=-1000: grand; numeral=-1000000: millions; oh: oh o zero; one: a an; and: and &;
few=2: (|a_)(couple|pair) twice; few=1: once (|a_)single; part=2: half halves; part=3: third(|s);
part=4: quarter(|s) fourth(|s); part=5: fifth(|s); part=8: eighth(|s); part=10: tenth(|s);
vague: (|a_)few several many umpteen (ten|hundred|thousand)s_of; minus: negative; point: dot;
below: below_(zero|freezing); nth: st nd rd th; extra: more extra additional full whole;
currency: dollar(|s) buck(|s) euro(|s) pound(|s) quid rupee(|s) yen yuan peso(|s) franc(|s);
cents=100: cent(|s) pence penny paise; whole: (all|whole|full|entire|another)(|_the);
measure: percent per_cent degree(|s) times people persons guests tickets ounce(|s) miles;
letter=86400: d; letter=604800: w; unit=1209600: fortnight(|s); oclock: o_clock oclock; hourmark: h;
past: past after; loose_link: to till til of after before; to: to till til before of;
toward=30: half; sharp: sharp on_the_dot ish; meridiem=12: p; meridiem=10: noon midday;
meridiem=18: mid(|_)night; named=12: noon(|time|ish) mid(|_)day; named=24: mid(|_)night;
named=10: mid(|_)morning; named=14: mid(|_)afternoon;
period=0: (|this_|in_the_|early_)morning mornings; period=10: lunch(|_)time;
period=15: dinner(|_)time; period=12: (|this_)afternoon afternoons;
period=15: (|this_)evening evenings; period=17: (|at_|last_|late_|late_at_)night tonight tonite;
today=-1: last_night (|the_)day_before_today;
today=0: tonight tonite this_(morning|afternoon|evening); today=1: tmr tmrw tomorow tommorow;
today=2: (|the_)day_after_(tomorrow|tmr); today=-2: (|the_)day_before_yesterday;
abbreviated: tues weds thur thurs; weekday=1: tues; weekday=2: weds; weekday=3: thur thurs;
month=9: sept sept.; unit=2592000: mo mos; rel=0: this current; rel=1: next following;
rel=-1: last previous (|this_)past; coming: (|this_)(|up)coming; the: the; of: of; on: on;
at: at @ by; for: for; in: in within after; later: later hence from_now s_time time;
ago: ago earlier back; after: after; before: before; from: from between;
until: to till til until through thru; now: (|right_)now; every: every each;
about: about around approximately roughly exactly circa; break: but then;
zone: (e|c|m|p)(s|d)t cet cest bst ist jst (eastern|pacific|central|mountain)_time; or: or;
other: (later|earlier)_than good_(morning|afternoon|evening|night) night_(light|lights|mode) no_one;
function: i we please with is would will works instead if as so
""",
    "de": """
feast: wochenende weihnachten heiligabend ostern silvester neujahr; zone: mez mesz; zoned: zeit;
numeral=2: zwo; numeral=0.5: einhalb; numeral=-12: dutzend; few=1.5: anderthalb; and: und;
one: ein(|e|en|em|er|es) ne; part=2: halb(|e|en|es|er); part=3: drittel; part=4: viertel;
few=0.75: dreiviertel; vague: paar einige(|n) mehrere(|n); below: unter_null grad_minus;
currency: euro(|s) dollar franken pfund; cents=100: cent(|s) rappen; nth: te ten ter;
measure: prozent grad mal personen; whole: (|den_|die_|das_)ganze(|n|r|s); extra: weitere;
unit=1: sek; unit=900: viertelstunde(|n); unit=2700: dreiviertelstunde; unit=86400: tages;
oclock: uhr; hourmark: h; past: nach; to: vor; toward=-30: halb; toward=-15: drei(|_)viertel;
toward=-45: viertel; named=12: mittag(|s); period=1: (am|heute|gestern)_morgen fruh(|morgens);
period=10: mittag(|s); period=18: nacht(|s); today=0: heute_morgen; today=-1: gestern_morgen;
weekday=5: sonnabend; month=1: janner; month=2: febr; rel=0: diese(|r|n|m|s);
rel=1: nachste(|r|n|m|s); rel=-1: (letzte|vergangene|vorige)(|r|n|m|s);
rel=2: ubernachste(|r|n|m|s); rel=-2: vorletzte(|r|n|m|s); coming: kommende(|r|n|m|s);
the: der den dem des die das; of: im des; on: am vom zum; at: um gegen; for: fur; in: in;
later: spater; earlier: vor; after: nach; before: vor; from: von vom zwischen ab; until: bis;
now: jetzt; every: jede(|n|r); about: etwa ungefahr circa ca ca. genau punkt; break: aber dann;
or: oder; other: gute(|n)_(morgen|abend|nacht)
""",
    "fr": """
feast: week(|_)end noel paques nouvel_an;
numeral=70: septante; numeral=80: huitante octante quatre_vingt; numeral=90: nonante; one: un une;
numeral=-12: douzaine(|s); ordinal=2: second(|e); and: et; plus: et; part=2: demi(|e) moitie;
part=3: tiers; part=4: quart(|s); vague: quelques plusieurs; below: (sous|en_dessous_de)_zero;
nth: er ere re e eme; currency: euro(|s) dollar(|s) franc(|s) balles; cents=100: centime(|s);
measure: pour_cent pourcent degre(|s) fois personnes; whole: tout(|e)_(le|la|l);
unit=86400: journee(|s); unit=31536000: annee(|s); unit=60: mn; hourmark: h heure(|s); less: moins;
past: apres; sharp: pile precises; meridiem=10: midi; period=0: (|ce_)matin matinee;
period=18: (|cette_)nuit; period=12: (|cet_|cette_)apres_midi; period=15: (|ce_)soir soiree;
named=10: milieu_(de|du|de_la)_matin(|ee); named=14: milieu_(d|de_l)_apres_midi;
named=12: milieu_(de|du|de_la)_(jour|journee); today=1: (|le_)lendemain;
today=-1: la_veille (|le_)jour_d_avant;
today=0: ce_(matin|soir) cet(|te)_apres_midi cette_nuit aujourdhui; rel=0: ce cet cette;
rel=1: prochain(|e); rel=-1: dernier(|e); post=1: prochain(|e) suivant(|e);
post=-1: dernier(|e) passe(|e) precedent(|e); the: le la l; of: de du d; at: a vers;
for: pour pendant; in: dans d_ici; later: plus_tard; ago: plus_tot; earlier: il_y_a; after: apres;
before: avant; from: de du entre; until: a au jusqu_(a|au); now: maintenant; every: chaque;
about: environ (|a_)peu_pres; break: mais puis; or: ou; other: (au|du)_moins
""",
    "es": """
feast: finde navidad nochebuena nochevieja pascua;
numeral=-12: docena(|s); ordinal=1: primero; one: un una; and: y; plus: y con; with: con;
few=2: un_par; part=2: medi(o|a) mitad; part=3: tercio(|s); part=4: cuarto(|s); point: punto;
vague: unos_(cuantos|pocos) varios varias; below: bajo_cero; nth: o a ro ero er do to mo vo no;
currency: euro(|s) dolar(|es) peso(|s); cents=100: centimo(|s) centavo(|s); unit=1: seg;
measure: por_ciento grado(|s) veces personas; whole: tod(o_el|a_la); oclock: en_punto;
hourmark: h hs hora(|s); less: menos; to: para; past: pasad(a|o)s(|_de) despues_de;
named=24: media(|_)noche; named=12: medio(|_)dia; meridiem=10: (|del_)medio(|_)dia;
period=0: (|de_la_)madrugada; period=1: (de_la|por_la|en_la|a_la|esta)_manana;
period=12: (|de_la_|por_la_|esta_)tarde; period=17: (|de_la_|por_la_|esta_)noche anoche;
today=0: esta_(manana|tarde|noche); today=-1: anoche; today=-2: antier antes_de_ayer;
month=9: setiembre; rel=0: este esta; rel=1: proxim(o|a) siguiente; rel=-1: pasad(o|a) ultim(o|a);
post=-1: pasad(o|a) anterior; post=1: proxim(o|a) siguiente que_viene; the: el la las;
month=2: febr; of: de del; for: por durante para; at: a a_(la|las) (sobre|hacia|para)_las; in: en;
later: despues mas_tarde; ago: atras; after: despues_(de|del); before: antes_(de|del);
from: de del desde entre; until: a al hasta; now: ahora; every: cada;
about: aproximadamente alrededor_de cerca_de; break: pero luego; or: o;
other: (al|por_lo|mas_o)_menos buenas_(tardes|noches) mas_tarde
""",
    "it": """
feast: weekend natale pasqua capodanno;
numeral=-12: dozzin(a|e); numeral=-100: cent; month=9: sett; one: un uno una; and: e; plus: e;
few=2: un_paio; part=2: mezz(|o|a); part=3: terz(o|i); part=4: quart(o|i);
vague: qualche alcun(i|e); below: sotto(|_)zero; nth: o a; currency: euro dollar(o|i);
cents=100: centesim(o|i); measure: per_cento percento grad(o|i) volte; whole: tutt(o_il|a_la|o_l);
unit=1800: mezzora; oclock: in_punto; less: meno;
period=1: mattin(a|o) stamattina stamani domattina; period=12: pomeriggio; period=15: sera stasera;
period=18: notte stanotte; today=0: sta(mattina|mani|sera|notte); today=1: domattina;
rel=0: quest(|o|a); rel=1: prossim(o|a); rel=-1: scors(o|a) ultim(o|a); post=1: prossim(o|a);
post=-1: scors(o|a); the: il la l le lo; of: di del della d; at: a all alle (|alle_)ore verso;
for: per; in: fra; later: dopo; after: dopo; before: prima_(di|del); from: da dal dalle tra fra;
until: a al alle; now: adesso; every: ogni; about: circa; break: ma poi; or: o;
other: buona_(sera|notte)
""",
    "pt": """
feast: natal pascoa ano_novo;
numeral=-12: duzia(|s); numeral=14: catorze quatorze; numeral=16: dez(a|e)sseis; one: um uma;
numeral=17: dez(a|e)ssete; numeral=19: dez(a|e)nove; and: e; plus: e; part=2: mei(o|a) metade;
part=3: terco(|s); part=4: quarto(|s); vague: alguns algumas varios; below: abaixo_de_zero;
nth: o a; currency: real reais euro(|s) dolar(|es); cents=100: centavo(|s) centimo(|s);
measure: por_cento grau(|s) vezes pessoas; whole: tod(o_o|a_a); oclock: em_ponto;
hourmark: h hs hora(|s); less: menos; to: para pra; period=0: (|da_)madrugada; period=1: manha;
period=12: (|esta_)tarde; period=17: (|da_|esta_)noite; today=0: esta_(tarde|noite);
weekday=0: segunda; weekday=1: terca; weekday=2: quarta; weekday=3: quinta; weekday=4: sexta;
abbreviated: segunda terca quarta quinta sexta; rel=0: (|n|d)est(e|a); rel=1: proxim(o|a);
rel=-1: ultim(o|a); post=1: que_vem; post=-1: passad(o|a); the: o a as; of: de do da pela;
on: no na em; at: a as ao pelas; for: por durante; in: daqui_a dentro_de; later: depois; ago: atras;
after: depois_de; before: antes_de; from: de das desde entre; until: a as ate; now: agora;
every: cada; about: cerca_de por_volta_das; break: mas; or: ou;
other: (pelo|ao)_menos boa_(tarde|noite)
""",
    "nl": """
feast: weekend kerst(|mis) pasen;
numeral=-12: dozijn; one: een; and: en; few=1.5: anderhalf anderhalve; part=2: half halve;
numeral=0.5: (|en)eenhalf enhalf; part=4: kwart; vague: paar enkele; minus: minus; below: onder_nul;
nth: e de ste; currency: euro dollar; cents=100: cent; whole: (|de_|het_)hele;
measure: procent graden keer personen; unit=900: kwartier(|tje); unit=1800: halfuur(|tje);
unit=3600: uren uurtje; hourmark: u uur; past: over na; to: voor; toward=-30: half;
period=1: (|van|morgen)ochtend s_morgens vanmorgen; period=12: (|van|morgen)middag;
period=15: (|van|morgen|gister)avond; period=18: (|van|s_)nacht(|s); today=-1: gisteravond;
today=0: van(ochtend|morgen|middag|avond|nacht); today=1: morgen(ochtend|middag|avond);
rel=0: deze dit; rel=1: volgend(|e); rel=-1: vorig(|e) afgelopen laatste;
coming: komende aanstaande; the: de het; of: van; on: op; at: om rond tegen; for: voor; in: binnen;
later: later; after: na; from: van tussen vanaf; until: tot t/m; now: nu; every: elke iedere;
about: ongeveer; break: maar dan; or: of
""",
    "zh": """
feast: 周末 春节 圣诞节 元旦 国庆;
numeral=0: 零; numeral=2: 两 兩 俩; numeral=-10000: 萬; numeral=-100000000: 億; oh: 零; part=2: 半;
part=4: 刻; unit=900: 刻钟; over: 分之; point: 點; minus: 零下 負; vague: 几 数; more: 多 几 来 余;
and: 和; piece: 个 個; also: 又 零; currency: 元 块 块钱 美元 欧元 日元 英镑; cents=10: 毛 角 毛钱;
cents=100: 分 分钱; measure: 度 次 人 位 岁 件 米 公里; unit=60: 分 分鐘; unit=1: 秒 秒钟;
unit=3600: 钟头 小時; unit=86400: 日; unit=604800: 星期 礼拜 週; whole: 整 一整;
oclock: (点|點)(|钟|鐘) 时 時; sharp: 整; less: 差; plus: 过; named=12: 中午 正午;
named=24: 午夜 半夜; period=10: 中午 正午; period=0: 凌晨; period=1: 早 早晨 今早 今晨 明早;
period=12: 午后; period=15: 傍晚; period=17: 晚 晚上 晚间 今晚 明晚 昨晚;
period=18: 夜里 夜间 夜晚 深夜 半夜 午夜 今夜 昨夜; today=0: 今(日|晚|早|晨|夜);
today=1: 明(日|晚|早); today=-1: 昨(日|晚|夜); today=2: 后日 後天; today=-2: 前日; today=3: 大后天;
today=-3: 大前天; weekday=0: (礼拜|週)一; weekday=1: (礼拜|週)二; weekday=2: (礼拜|週)三;
weekday=3: (礼拜|週)四; weekday=4: (礼拜|週)五; weekday=5: (礼拜|週)六;
weekday=6: (礼拜|星期|周|週)(天|日); daymark: 号 號; rel=0: 这(|个) 這(|個) 本;
rel=1: 下(|个|個|一个); rel=-1: 上(|个|個|一个); rel=2: 下下(|个); rel=-2: 上上(|个); years=2: 后年;
years=-2: 前年; monthunit: 月; of: 的; at: 在; later: (|以|之)(后|後); ago: (|以|之)前; from: 从;
until: 到 至; now: 现在; every: 每 每个; about: 大约 大概 约 左右; break: 然后 但是;
lunar: 农历 阴历; or: 或 或者; other: 一(下|起|些|直|定|样|般|共|切|会) (统|唯|万)一 百度 年代 千克
千米 千瓦 (有|快|慢|亮|暗|大|小|高|低)一点 早(安|餐|饭) 晚(安|餐|饭); percent: 百分之
""",
    "ja": """
oclock: 時; part=2: 半; short_of: 前; period=17: 今夜 今晩; today=0: 今夜 今晩 今朝; period=1: 今朝
""",
    "ko": """
oclock: 시; part=2: 반; joined: 반; short_of: 전; ending: 에 에는 으로 로 을 를 만 간 부터 까지 쯤
""",
    "hi": """
few=1.5: डेढ़; few=2.5: ढाई; nudge=0.5: साढ़े; nudge=0.25: सवा; nudge=-0.25: पौने; part=2: आधा आधे
""",
    "ar": """
and: و; part=2: نصف; part=4: ربع; fraction=0.5: ونصف والنصف; fraction=0.25: وربع والربع; less: إلا;
lone=1: ساعة دقيقة; lone=2: (ساعت|دقيقت|يوم|أسبوع)(ين|ان); unit=3600: ساعت(ين|ان);
unit=60: دقيقت(ين|ان); unit=86400: يوم(ين|ان); unit=604800: أسبوع(ين|ان)
""",
    "tr": "part=2: yarim; fraction=0.5: bucuk; ending: lik luk",
}
