"""Words that show what a row, a column or a label is, in the languages that exports come in.

Each is written as `bare` leaves it: in lower case, and with no accents on Latin letters.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from app.tables.cells import bare

_CAMEL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"[^\W_]+|#")


def _set(words: str) -> frozenset[str]:
    return frozenset(map(bare, words.split()))


@lru_cache(maxsize=64)  # several rules in turn ask about one name
def words_of(text: str) -> Sequence[str]:
    """storeID, store_id and "Store ID" are all store and id; N° is no."""
    return _WORD.findall(bare(_CAMEL.sub(" ", text)).replace("°", "o"))


# Rows

TOTALS = _set("""
    total totals subtotal subtotals grandtotal sum sums overall
    summe gesamt gesamtsumme gesamtergebnis zwischensumme insgesamt ergebnis totaal eindtotaal som
    totaux somme ensemble totales suma totais soma totale totali somma totalt summa ialt yhteensä
    razem ogółem celkem spolu összesen toplam ukupno skupaj jumlah tổng σύνολο
    итого итог всего сумма разом всього усього общо المجموع الإجمالي
    合计 总计 小计 总和 共计 汇总 合計 總計 総計 小計 計 합계 총계 소계 รวม
""")
AVERAGES = _set("""
    average averages avg mean mittelwert durchschnitt moyenne promedio média gemiddelde średnia
    среднее 平均 平均值 평균
""")
_SUMMARIES = TOTALS | AVERAGES
_SUMMARY_WORDS = 5
"""The most words in a cell such as "Grand total, all stores"."""

SURVEY_CELL = re.compile(
    r'.*[?？]\s*|\{"ImportId".*|(Open-Ended )?Response|Other \(please specify\)', re.DOTALL
)
"""A question, or what Qualtrics and SurveyMonkey write below their headers."""


@lru_cache(maxsize=4_096)
def is_summary_word(text: str) -> bool:
    words = words_of(text)
    return len(words) <= _SUMMARY_WORDS and not _SUMMARIES.isdisjoint(words)


# Columns

NUMBER_SIGNS = _set("no nr num number nbr nro numero nummer numer # номер 编号 編號 番号 번호")
ROW_WORDS = _set("""
    s sl sr ser serial row line obs observation record rec case entry seq sequence running
    lfd laufende zeile zeilen volg rad fila ligne linha riga sira sor sample order
""")
"""With a number sign, as in S.No or lfd. Nr., these name a row counter."""
ORDER_WORDS = _set("ordre orden ordem ordine ligne fila linha riga rând crt строки п")
"""After a number sign, as in N° d'ordre, so do these."""
COUNTERS = _set("""
    # sn serial seq rownames rowid lp lfd stt пп noпп nпп sorszám poradi redni αα
    编号 編號 序号 序號 行号 番号 連番 通番 行番号 번호 순번 연번 ลำดับ
""")
MAYBE_COUNTERS = NUMBER_SIGNS | _set("""
    obs observation observacion observacao beobachtung sl sr row line record case entry item sample
    sequence counter zeile ligne fila linha riga ordem orden ordre sira caso fall registro
""")
"""These may also name a quantity, as NO names a gas."""

ID_WORDS = _set("id ids uuid guid identifier identifiant identificador kennung ид")
CODE_WORDS = ID_WORDS | _set("""
    code codigo codice kod kode код sku upc ean isbn fips naics sic icd mcc
""")
CODE_PREFIXES = _set("cod codigo codice kod kode код plz cep")
"""In these languages the word comes first, as in cod_cliente."""
POSTAL_WORDS = _set("""
    zip zipcode zip3 zip5 postcode postalcode postal plz postleitzahl cep pincode postnummer
    postnr postinumero psč irányítószám codigopostal codepostal kodepos 邮编 邮政编码 郵遞區號
    郵便番号 우편번호
""")
CODE_ENDINGS = ("代码", "编码", "代碼", "编号", "コード", "코드")
"""For scripts that put no space between words."""
ENTITIES = _set("""
    customer client user member patient subject passenger employee manager agent vendor supplier
    seller merchant account invoice policy store shop branch office site school hospital
    clinic product item article department dept region district county city company firm team route
    kunde kunden filiale filial artikel konto personal tienda cliente loja magasin
""")
"""With a number sign or an ID word, as in store_no or storeid, these name a code."""
QUANTITY_WORDS = _set("""
    count total sum avg mean median lines length size age days years rate share score mg
    income population distance anzahl
""")
PER_WORDS = _set("n of per by to in has is")
"""These two sets make a quantity of a name such as lines_of_code or zip_income."""
DATE_WORDS = _set("date datum fecha дата 日期 日付 날짜")
PERIOD_WORDS = _set("dt day month period yyyymm yymmdd monat mes data mois 年月")

# Labels

TRUE = _set("""
    true yes y t 1 wahr vrai verdadero verdadeiro vero waar истина
    ja si sim oui tak ano igen evet kyllä да так ναι 是 はい 예 네 نعم
""")
FALSE = _set("""
    false no n f 0 falsch faux falso onwaar ложь
    nein nao non nee nej nei nie ne nem hayır ei нет ні не όχι 否 いいえ 아니오 아니요 لا
""")
PLAINLY_AFFIRMATIVE = ("true", "yes", "y", "positive")
"""These come even before the live version's positive class, in this order."""
AFFIRMATIVE = TRUE | _set("""
    s j o v da ya iya có on + pos positiv positif positivo positiva
    положительный 有 あり 有り 阳性 陽性
    present presente presence vorhanden anwesend detected
    admitted admit accepted accept approved approve granted hired selected
    admis admitido aceptado aceito aprobado aprovado accepté approuvé zugelassen
    angenommen genehmigt
""")
NEGATIVE = FALSE | _set("""
    nu tidak không off - neg negative negativ negatif negativo negativa
    отрицательный 无 無 なし 無し 阴性 陰性
    absent ausente assente absence abwesend none
    rejected reject denied deny declined refused
    refusé rejeté rechazado denegado rejeitado recusado reprovado abgelehnt
""")
NEGATIONS = _set("""
    no not non never without didn didnt doesn don nicht kein keine ohne nein pas sans sin nao sem
    senza niet geen ikke inte ej nie ne nem bez tidak không не нет без
""")
"""As a word of its own, each turns a label into its opposite."""
NEGATING_PREFIXES = NEGATIONS | _set("un in im ir il dis des 不 未 非 无 無 没 没有 미 비 불")
