// A stand-in for the settings file as PhysiCell holds it: the few calls of pugixml that the add-on makes.
#pragma once

#include <istream>
#include <map>
#include <string>

namespace pugi {

struct xml_attribute {
    const std::string *text;
    explicit operator bool() const { return text; }
    const char *value() const { return text ? text->c_str() : ""; }
};

struct Element {
    std::string name, text;
    std::map<std::string, std::string> attributes;
    Element *first = nullptr, *next = nullptr;
};

struct xml_node {
    const Element *at;
    explicit operator bool() const { return at; }
    xml_node child(const std::string &name) const { return find(at ? at->first : nullptr, name); }
    xml_node next_sibling(const std::string &name) const { return find(at->next, name); }
    const char *child_value(const std::string &name) const { return child(name) ? child(name).at->text.c_str() : ""; }
    xml_attribute attribute(const std::string &name) const {
        return {at && at->attributes.count(name) ? &at->attributes.at(name) : nullptr};
    }
    static xml_node find(const Element *one, const std::string &name) {
        while (one && one->name != name) one = one->next;
        return {one};
    }
};

// The test parses the XML, and sends each element as lines: name, text, attribute count, attributes, child count.
inline Element *read_element(std::istream &in) {
    const auto line = [&] {
        std::string text;
        std::getline(in, text);
        return text;
    };
    Element *element = new Element;
    element->name = line();
    element->text = line();
    for (int left = std::stoi(line()); left > 0; left--) {
        const std::string key = line();
        element->attributes[key] = line();
    }
    Element **slot = &element->first;
    for (int left = std::stoi(line()); left > 0; left--, slot = &(*slot)->next) *slot = read_element(in);
    return element;
}

}  // namespace pugi

namespace PhysiCell {
static pugi::xml_node physicell_config_root;
static struct { double current_time = 0; } PhysiCell_globals;
static double intracellular_dt = 0.01;
}  // namespace PhysiCell
