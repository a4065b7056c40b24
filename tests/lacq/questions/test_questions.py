from lacq.questions.similarity import SimilarityQuery


def test_a_key_wins_over_a_class_that_is_named_like_it():
    query = SimilarityQuery("9", "0", "1")
    assert [query.key_for(reply) for reply in ("1", "2", "0")] == ["1", "2", "1"]
