"""The commonest words of some languages, which say nothing about what a text is about."""

ENGLISH = frozenset(
    """
    a about after again all also am an and any are as at be because been before being both but by can could
    d did do does doing don for from had has have having he her here hers him his how i if in into is it its
    just ll m me my no nor not now of off on once one only or other our out over own please re s she should so
    some such t than that the their them then there these they this those through to too under until up us
    ve very was we were what when where which while who whom whose why will with would you your
    """.split()  # noqa: SIM905
)
# German, French, Spanish, Portuguese, Italian and Dutch, with no accents, and without any English word.
OTHERS = frozenset(
    """
    aber auch auf bei bitte das dass dem der des du ein eine einen er es fur ich im ist mit nicht noch oder
    sich sie sind und von wann warum welche wer wie wir wird wo zu zum
    au avec ce cette dans de elle en est et il je la le les mais ne nous ou pas quand que quel quelle qui sur
    un une vous como con cual cuando del donde el ella esta las lo los para pero por quien se su una y
    ao da dos em nao os quando quem um uma che chi della di gli non sono
    dat een het ik naar niet voor wanneer wat zijn
    """.split()  # noqa: SIM905
)
