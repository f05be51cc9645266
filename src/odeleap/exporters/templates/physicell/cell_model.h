// One cell's model: the only part that depends on PhysiCell's Intracellular interface.

enum Setter : char { NOBODY, ITS_TYPE, ITSELF };

struct Record {
    std::array<double, SETTABLE> values;  // the states, then the parameters
    std::array<Setter, SETTABLE> set_by;
    double time;  // that the states have reached, in minutes
    bool has_stepped;
};

struct Shared {
    std::list<CellType> types;
    int states_column = -1;                          // among the custom vectors
    std::vector<std::pair<int, int>> named_columns;  // an index among the custom variables, and a place
    std::atomic<bool> has_newcomers{false};
    // Transformation replaces a cell's model without telling either one. The old one leaves its record here.
    std::unordered_map<int, Record> left_by_id;
    std::mutex lock;
    void (*diffuse)(BioFVM::Microenvironment &, double) = nullptr;
    bool is_running = false;
    double origin = 0;
    long long leaped = 0, solved = 0;
};

// Never destroyed, because PhysiCell's own globals delete models at exit.
inline Shared &shared() {
    static Shared *const one = new Shared;
    return *one;
}

class CellModel final : public PhysiCell::Intracellular {
public:
    const CellType *type;
    Record record;
    bool is_newcomer = true;  // its mappings have not run yet

    explicit CellModel(const CellType *type) : type(type), record() {
        intracellular_type = "odeleap";
        std::copy(DEFAULTS, DEFAULTS + PARAMETERS, record.values.begin() + STATES);
        restart();
    }

    ~CellModel() override {
        if (!cell) return;
        const auto &cells = *PhysiCell::all_cells;
        if (size_t(cell->index) >= cells.size() || cells[cell->index] != cell) return;  // it is being removed
        // Transformation has just reset the custom data, and a save may come before the next step.
        for (const CellType &next : shared().types)
            if (next.definition->name == cell->type_name) publish();
        std::lock_guard<std::mutex> guard(shared().lock);
        shared().left_by_id[id] = record;
    }

    static CellModel *of(Cell *cell) {
        PhysiCell::Intracellular *model = cell->phenotype.intracellular;
        return model && typeid(*model) == typeid(CellModel) ? static_cast<CellModel *>(model) : nullptr;
    }

    // Learn whose model this is, and take over what the cell had before a transformation.
    void bind(Cell *owner) {
        if (cell) return;
        cell = owner;
        id = owner->ID;
        if (!record.has_stepped) record.time = PhysiCell::PhysiCell_globals.current_time;
        std::unique_lock<std::mutex> guard(shared().lock);
        const auto left = shared().left_by_id.find(id);
        if (left != shared().left_by_id.end()) take_over(left->second);
        guard.unlock();
        publish();
    }

    // Until the first step, starting values that the model computes from a parameter follow it.
    void set(int place, double value) {
        record.values[place] = value;
        if (record.has_stepped) return;
        if (record.set_by[place] == NOBODY) record.set_by[place] = ITS_TYPE;
        if (place >= STATES) restart();
    }

    double get(int place) const {
        if (place < SETTABLE) return record.values[place];
        std::array<double, OBSERVED + 1> observed;
        observe_cells(1, record.values.data(), record.values.data() + STATES, record.time * TIME_SCALE, observed.data());
        return observed[place - SETTABLE];
    }

    // Copy to the custom data, which PhysiCell saves. A step passes the observed values that it already has.
    void publish(const double *observed = nullptr) const {
        auto &data = cell->custom_data;
        std::copy_n(record.values.begin(), STATES, data.vector_variables[shared().states_column].value.begin());
        for (const auto &column : shared().named_columns) data.variables[column.first].value = get(column.second, observed);
    }

    double get(int place, const double *observed) const {
        return observed && place >= SETTABLE ? observed[place - SETTABLE] : get(place);
    }

    PhysiCell::Intracellular *clone() override {
        CellModel *copy = new CellModel(*this);
        copy->cell = nullptr;
        if (is_newcomer) shared().has_newcomers = true;
        return copy;
    }

    void start() override { find_cell(); }

    double get_parameter_value(std::string name) override {
        find_cell();
        return get(place_of(name));
    }

    void set_parameter_value(std::string name, double value) override {
        find_cell();
        const int place = settable_place_of(name);
        record.set_by[place] = cell ? ITSELF : ITS_TYPE;
        set(place, value);
        if (cell) publish();
    }

    bool has_variable(std::string name) override {
        for (int place = 0; place < SETTABLE + OBSERVED; place++)
            if (name == name_at(place)) return true;
        return false;
    }

    std::string get_state() override {
        find_cell();
        std::ostringstream text;
        for (int place = 0; place < STATES; place++) text << (place ? " " : "") << name_at(place) << "=" << get(place);
        return text.str();
    }

    void display(std::ostream &stream) override { stream << "\tintracellular model: " << MODEL << " (odeleap)\n"; }
    void print_current_nodes() override { std::cout << get_state() << "\n"; }
    bool get_boolean_variable_value(std::string name) override { return get_parameter_value(name) != 0; }
    void set_boolean_variable_value(std::string name, bool value) override { set_parameter_value(name, value); }

    // The batch steps every cell and runs its mappings, attach() read the settings, and clone() serves division.
    bool need_update() override { return false; }
    void update() override {}
    void update(Cell *, PhysiCell::Phenotype &, double) override {}
    void inherit(Cell *) override {}
    void initialize_intracellular_from_pugixml(pugi::xml_node &) override {}
    int update_phenotype_parameters(PhysiCell::Phenotype &) override { return 0; }
    int validate_PhysiCell_tokens(PhysiCell::Phenotype &) override { return 0; }
    int validate_SBML_species() override { return 0; }
    int create_custom_data_for_SBML(PhysiCell::Phenotype &) override { return 0; }

private:
    Cell *cell = nullptr;  // null in a definition, and in a cell until bind()
    int id = -1;

    // New cells are at the end of the list, so only a transformed one needs a long search.
    void find_cell() {
        if (cell || !PhysiCell::all_cells) return;
        const auto &cells = *PhysiCell::all_cells;
        const auto owner = std::find_if(cells.rbegin(), cells.rend(), [this](Cell *one) { return one->phenotype.intracellular == this; });
        if (owner != cells.rend()) bind(*owner);
    }

    void restart() {
        std::array<double, STATES> states;
        start_cells(1, states.data(), record.values.data() + STATES);
        for (int place = 0; place < STATES; place++)
            if (record.set_by[place] == NOBODY) record.values[place] = states[place];
    }

    // The cell keeps its states and whatever was set for it alone. Other parameters become those of the new type.
    void take_over(const Record &old) {
        for (int place = 0; place < SETTABLE; place++)
            if (old.set_by[place] == ITSELF || (place < STATES && old.has_stepped)) {
                record.values[place] = old.values[place];
                record.set_by[place] = old.set_by[place];
            }
        record.time = old.time;
        record.has_stepped = old.has_stepped;
        if (!record.has_stepped) restart();
    }
};
