from graphlib import TopologicalSorter

import grimp


def test_no_module_of_the_engine_is_part_of_an_import_cycle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("postbox", cache_dir=None)
    imports = {}
    unvisited = graph.find_descendants("postbox.queues")
    while unvisited:
        module = unvisited.pop()
        imports[module] = graph.find_modules_directly_imported_by(module)
        unvisited |= imports[module] - imports.keys()
    assert "postbox.queues.worker.worker" in imports["postbox.queues.box"]
    TopologicalSorter(imports).prepare()  # raises CycleError, which names the modules
