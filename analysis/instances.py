"""Works out which dimensions of each measure run over the instances of an entity."""

from collections.abc import Iterable
from functools import cache
from itertools import compress

from ..dsl import model, terms, types
from ..dsl.terms import Binder, Term


def instance_dimensions(measures: Iterable[model.Measure]) -> dict[str, list[bool]]:
    found: dict[str, list[bool]] = {}
    named: dict[Binder, Term] = {}

    @cache
    def picks(binder: Binder, term: Term) -> bool:
        """Whether a term uses an index to pick an instance."""
        parts = list(terms.walk(term))
        named.update((each.binder, each.value) for each in parts if isinstance(each, terms.Let))
        for part in parts:
            match part:
                case terms.Index(array=array, index=index) if _is(binder, index):
                    if runs_over(array, 0):
                        return True
                case terms.Series(measure=name, cell=cell):
                    if any(_is(binder, each) for each in compress(cell, found.get(name, ()))):
                        return True
                case terms.Call(definition=called, arguments=arguments):
                    given = compress(called.formals, (_is(binder, each) for each in arguments))
                    if any(picks(each, called.body) for each in given):
                        return True
        return False

    @cache
    def runs_over(array: Term, dimension: int) -> bool:
        """Whether a dimension of an array is one of instances."""
        match array:
            case terms.Read(variable=variable):
                return dimension < variable.instances
            case terms.Index(array=whole):
                return runs_over(whole, dimension + 1)
            case terms.Build(binder=binder, body=body):
                return runs_over(body, dimension - 1) if dimension else picks(binder, body)
            case terms.Local(binder=binder):
                return binder in named and runs_over(named[binder], dimension)
            case terms.Call(definition=called):
                return runs_over(called.body, dimension)
        shape = types.dimensions(array.type)
        alike = (each for each in terms.children(array) if types.dimensions(each.type) == shape)
        return any(runs_over(each, dimension) for each in alike)

    for measure in measures:
        found[measure.name] = [picks(each, measure.value) for each in measure.binders]
    return found


def _is(binder: Binder, index: Term) -> bool:
    index = index.value if isinstance(index, terms.Fit) else index
    return isinstance(index, terms.Local) and index.binder is binder
